#pragma once

#include "repro/run/encoded_run.h"

namespace temper {

// Repeats a run of `session`, whose runtime has a GPU, as a program does that keeps its tensors
// there. Inputs lie anywhere and are dropped at once, and outputs may stay on the GPU. The recorder
// fetches nothing meanwhile, so work is still queued when the run returns. The outputs must have
// the same bits. `seed` decides the places.
std::optional<Finding> CheckResidentRun(Session& session, const PlainRun& plain, uint64_t seed,
                                        const GraphCaseEnvironment& environment);

}  // namespace temper
