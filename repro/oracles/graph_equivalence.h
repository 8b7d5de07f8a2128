#pragma once

#include <optional>
#include <string>

#include "runtime/graph/graph.h"

namespace temper {

// Describes a difference in what two well-formed graphs mean, or returns nothing. They must have
// the same opset and ports, and compute each output by the same operators and attributes from the
// same inputs and weights, also in subgraphs that no run enters.
//
// These do not count: the names of inner values, the order of nodes, dead code, Identity nodes,
// absent last inputs, and whether a weight is an initializer or a Constant node.
std::optional<std::string> FindGraphDifference(const Graph& expected, const Graph& actual);

}  // namespace temper
