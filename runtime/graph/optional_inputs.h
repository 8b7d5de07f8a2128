#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/graph/graph.h"

// An optional input is an input that has an initializer. The passes see it as a constant, so code
// that edits a graph need not know about optional inputs.
namespace temper {

// Returns the entries of `graph.optional_inputs` whose constants no edit has removed or renamed.
std::vector<Port> OptionalInputsOf(const Graph& graph);

// Returns the inputs of both kinds, in the order in which the model lists them.
std::vector<Port> InModelOrder(std::span<const Port> required, std::span<const Port> optional);

// Removes all optional inputs. Each that is given loses its initializer and is appended to the
// required inputs. The others stay constants.
void SettleOptionalInputs(Graph& graph, absl::FunctionRef<bool(std::string_view name)> is_given);

}  // namespace temper
