#pragma once

#include <map>
#include <set>
#include <string_view>

#include "runtime/graph/graph.h"

namespace temper {

// ONNX does not say which initializers are weights. This returns those among `candidates` that
// training must leave fixed, judging by their values and their uses: an input's mean and deviation,
// masks, and operators' settings. Each comes with a description for the user, such as "a mask".
// docs/training.md has the rules. The graph must be sorted.
std::map<ValueId, std::string_view> FindFixedConstants(const Graph& graph,
                                                       const std::set<ValueId>& candidates);

}  // namespace temper
