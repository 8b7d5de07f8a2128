#pragma once

#include "kernels/testing/random.h"
#include "repro/case/step.h"

namespace temper {

// Returns the steps of one thread that trains kTrainableGraph, saves it and drops everything. It
// then creates a runtime with the settings `runtime`, loads the checkpoint there and trains on.
Steps DrawResumedTraining(const CaseRuntime& runtime, Random& random);

// Returns the steps of a trainer that saves between its training steps, and waits for no save.
Steps DrawOverlappingSaves(Random& random);

}  // namespace temper
