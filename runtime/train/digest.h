#pragma once

#include <set>
#include <string>

#include "runtime/graph/graph.h"
#include "runtime/session/inputs.h"

// Short texts that tell whether a run has what its checkpoint was made with. They find mistakes,
// not forgeries. Checkpoints store them, so they never change.
namespace temper {

// Of the type and the elements, as in "uint8[200,2] 5f0c1a...".
std::string DigestOf(const Tensor& tensor);
// Of the names, the types and the elements.
std::string DigestOf(const TensorMap& tensors);

// Of what a sorted graph computes: its opset, operators, attributes, wiring and constants. Inputs
// and `weights` count by their names alone. Other names and the order of the nodes do not count.
std::string DigestOf(const Graph& graph, const std::set<std::string>& weights);

}  // namespace temper
