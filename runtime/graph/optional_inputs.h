#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/graph/graph.h"

// Inputs that have an initializer. To the passes they are constants, so code that edits a graph
// need not know of them.
namespace temper {

// Those of `graph.optional_inputs` whose constants no edit has removed or renamed.
std::vector<Port> OptionalInputsOf(const Graph& graph);

// The inputs of both kinds, as the model lists them.
std::vector<Port> InModelOrder(std::span<const Port> required, std::span<const Port> optional);

// Leaves the graph with no optional input. Those that are given lose their initializers and follow
// the required inputs, in order. The others stay constants.
void SettleOptionalInputs(Graph& graph, absl::FunctionRef<bool(std::string_view name)> is_given);

}  // namespace temper
