#pragma once

#include <span>
#include <vector>

#include "runtime/op/dispatch.h"

// Control flow and functions, which have no kernel because other nodes do their work. Every error
// names the node.
namespace temper {

// Runs a node that has subgraphs. `inputs` end with the captures, which `run` gets too.
absl::StatusOr<std::vector<Tensor>> RunControlFlow(const Graph& graph, const Node& node,
                                                   std::span<const Tensor> inputs,
                                                   const Environment& environment, RunSubgraph run);

// Returns the sorted and checked body of a function, for the types of its inputs.
absl::StatusOr<Graph> ExpandFunction(const Graph& graph, const NodeContext& context,
                                     const Registry& registry);

// Does what Evaluate does, for control flow or a function. Every input must be constant.
absl::StatusOr<std::vector<Tensor>> EvaluateComposite(const Graph& graph,
                                                      const NodeContext& context,
                                                      const Environment& environment);

}  // namespace temper
