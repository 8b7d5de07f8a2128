#pragma once

#include "runtime/op/registry.h"

// Checks nodes against their operators' definitions. Every error names the node.
namespace temper {

// Checks what needs no types: the opset, that every operator exists (all that do not are listed
// together), and each node's counts and attributes.
absl::Status CheckSignatures(const Graph& graph, const Registry& registry);

// Does the same for the body of a function. A body that has internal operators is not checked.
absl::Status CheckBodySignatures(const Graph& body, const Registry& registry);

// A looser check for a node that a gradient rule adds, which may use the inputs and attributes of
// any opset. It checks the number of inputs, and the kinds of the attributes that `def` lists. An
// attribute may stand for the input of the same name. Errors do not name the node.
absl::Status CheckResolvable(const OpDef& def, const Node& node);

// Returns the node with what `graph` knows of its inputs. The result points into `graph.values`.
NodeContext ContextOf(const Graph& graph, const Node& node);

// Returns whether the graph knows every input's type, and the elements of the inputs that decide a
// shape.
bool CanResolve(const Graph& graph, const Node& node, const Registry& registry);

// Checks the inputs' element types, and calls OpDef::resolve. The node must have passed
// CheckSignatures or CheckResolvable. `graph` supplies only names.
absl::StatusOr<Resolved> Resolve(const Graph& graph, const NodeContext& context,
                                 const Registry& registry);

// Resolves the node and stores its outputs' types in the graph.
absl::Status InferTypes(Graph& graph, const Node& node, const Registry& registry);

// The part of CheckSignatures that lists every unknown operator, also those in subgraphs. The
// error's details have the first node in that list.
absl::Status CheckOperatorsExist(const Graph& graph, const Registry& registry);

// The part of Resolve that checks the inputs' element types. Errors do not name the node.
absl::Status CheckDTypes(const OpDef& def, const NodeContext& context);

bool HasTypedInputs(const Graph& graph, const Node& node);

// Returns Resolved::params for a node in a graph that has been verified.
std::any ResolvedParams(const Graph& graph, const Node& node, const Registry& registry);

}  // namespace temper
