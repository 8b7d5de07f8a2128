#pragma once

#include <set>
#include <string>

#include "runtime/graph/graph.h"

namespace temper {

// Returns a digest of what a sorted graph computes: its opset, operators, attributes, wiring and
// constants. Its inputs and the initializers in `weights` count by their names alone. Other names
// and the order of the nodes do not count.
//
// Checkpoints store the digest, so it must never change between releases. checkpoint.h declares the
// overloads for tensors.
std::string DigestOf(const Graph& graph, const std::set<std::string>& weights);

}  // namespace temper
