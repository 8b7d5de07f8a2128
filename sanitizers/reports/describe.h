#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runtime/graph/graph.h"

// Builds the details of findings, so that all begin in the same way:
//
//   a wrong value at node 'y' (Relu), kernel highway, from float[2] to float[2]: element [1] is ...
namespace temper {

// Returns "`cause` at `place`: `explanation`". The cause is a few plain words, and anything long
// belongs in the explanation. An empty place or explanation is left out.
std::string FindingDetails(std::string_view cause, std::string_view place,
                           std::string_view explanation);

// Returns the node, its kernel and its shapes, as a place for FindingDetails. An empty `kernel` is
// left out. `inputs` and `outputs` are in the node's order. Where a tensor is absent, the type
// comes from the graph, or else is shown as "?".
std::string DescribeNode(const Graph& graph, const Node& node, std::string_view kernel,
                         std::span<const Tensor> inputs, std::span<const Tensor> outputs);
// The same, with the tensors of the whole graph by id.
std::string DescribeNode(const Graph& graph, const Node& node, std::string_view kernel,
                         std::span<const Tensor> values);

}  // namespace temper
