#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/graph/graph.h"

// Graphs inside nodes. In ONNX a subgraph reads, or captures, outer values by name. Here they are
// passed explicitly: the last `captures` inputs of a node become the last inputs of each of its
// subgraphs. So a capture is an ordinary use of a value, and no pass needs to look inside.
namespace temper {

// Returns the node's subgraphs, each with the name of its attribute.
std::vector<std::pair<std::string_view, const Graph*>> SubgraphsOf(const Node& node);

// Turns the names that the node's subgraphs use without defining them into captures. Does nothing
// if a subgraph has an id that is out of range, which compiling then reports.
void BindCaptures(Node& node, int opset, absl::FunctionRef<ValueId(std::string_view)> outer_value);

// Returns a subgraph of `node` in ONNX's form, where captures are not inputs but outer names.
Graph WithNamedCaptures(const Graph& outer, const Node& node, const Graph& subgraph);

// Copies the values of `body` into `graph`, from the id `first` on, and returns the nodes that then
// do the work of `node`. The body has a port for each input and output that `node` has.
std::vector<Node> Inline(Graph& graph, const Node& node, const Graph& body, ValueId first);

}  // namespace temper
