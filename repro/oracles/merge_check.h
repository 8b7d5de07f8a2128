#pragma once

#include <span>

#include "repro/launch/verdict.h"
#include "repro/oracles/run_recorder.h"
#include "runtime/op/dispatch.h"

namespace temper {

// The oracle for common subexpressions. If a pass replaced the result of one node by that of
// another, the reference kernels must give both the same bits. The reference check would let a
// small difference pass, such as the last bit of an attribute makes. `values` are its results.
Verdict CheckMergedNodes(const Graph& graph, const RunRecord& record,
                         std::span<const Tensor> values, const Environment& reference);

}  // namespace temper
