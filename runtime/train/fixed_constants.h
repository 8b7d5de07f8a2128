#pragma once

#include <map>
#include <set>
#include <string_view>

#include "runtime/graph/graph.h"

namespace temper {

// ONNX does not say which initializers are weights. This finds those among `candidates` that, by
// their values and their uses, are constants which training must leave alone: an input's mean and
// deviation, masks, and operators' settings. Each comes with what it is, as in "a mask".
// docs/training.md has the rules. The graph must be sorted.
std::map<ValueId, std::string_view> FindFixedConstants(const Graph& graph,
                                                       const std::set<ValueId>& candidates);

}  // namespace temper
