#pragma once

#include "runtime/op/registry.h"

// Checks nodes against their operators' definitions. Errors name the node, unless a comment says
// otherwise.
namespace temper {

// Checks what needs no types: the opset, that every operator exists (all that do not are listed
// together), and each node's attributes and numbers of inputs and outputs.
absl::Status CheckWithoutTypes(const Graph& graph, const Registry& registry);

// Does the same for the body of a function. A body that has internal operators is not checked.
absl::Status CheckBodyWithoutTypes(const Graph& body, const Registry& registry);

// A looser check for a node that a gradient rule adds, which may use the inputs and attributes of
// any opset. It checks the number of inputs, and the kinds of the attributes that `def` lists. A
// list such as `axes` may be given as an attribute where `def` has it as an input. Errors do not
// name the node.
absl::Status CheckGradientNode(const OpDef& def, const Node& node);

// Returns the node with what `graph` knows of its inputs. The result points into `graph.values`.
NodeContext ContextOf(const Graph& graph, const Node& node);

// Returns whether the graph knows every input's type, and the elements of the inputs that decide a
// shape.
bool CanResolve(const Graph& graph, const Node& node, const Registry& registry);

// Checks the inputs' element types, and calls OpDef::resolve. The node must have passed
// CheckWithoutTypes or CheckGradientNode. `graph` supplies only names.
absl::StatusOr<Resolved> Resolve(const Graph& graph, const NodeContext& context,
                                 const Registry& registry);

// Resolves the node and stores its outputs' types in the graph.
absl::Status InferTypes(Graph& graph, const Node& node, const Registry& registry);

// The part of CheckWithoutTypes that lists every unknown operator, also those in subgraphs. The
// ErrorDetails name the first node that has such an operator.
absl::Status CheckOperatorsExist(const Graph& graph, const Registry& registry);

// The part of Resolve that checks the inputs' element types. Errors do not name the node.
absl::Status CheckDTypes(const OpDef& def, const NodeContext& context);

// Returns whether the graph knows the type of every input that the node has.
bool HasTypedInputs(const Graph& graph, const Node& node);

// Returns Resolved::params for a node that is known to resolve, as all do once the passes have
// inferred the graph's types.
std::any ResolvedParams(const Graph& graph, const Node& node, const Registry& registry);

}  // namespace temper
