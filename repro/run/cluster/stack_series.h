#pragma once

#include <span>

#include "kernels/testing/random.h"
#include "repro/launch/verdict.h"
#include "runtime/session/session.h"

namespace temper {

// Gives one ServedModel stacks of each size up to all `requests`, which differ only in their rows
// and values. Whatever it remembers of one stack, each request must get what `alone` gives it. A
// server's queue forms too few stacks to show that.
Verdict CheckStacksOfEachSize(const std::shared_ptr<Runtime>& runtime, const Graph& graph,
                              Session& alone, std::span<const TensorMap> requests, Random& random);

}  // namespace temper
