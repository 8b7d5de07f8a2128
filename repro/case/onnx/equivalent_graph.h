#pragma once

#include "repro/case/encoding_choices.h"
#include "runtime/graph/graph.h"

namespace temper {

// Applies those transformations that a Graph can express, in subgraphs too. `graph` must be valid.
//
// In the result, the nodes are sorted, the values keep their ids, and the optional inputs are in
// the order of their positions. Its outputs are those of `graph`, followed by any extra weights.
Graph EquivalentGraph(Graph graph, EncodingChoices& choices);

// Returns the value of a Constant node in any of its forms. For another node, or for a string, the
// tensor is absent.
Tensor ValueOfConstantNode(const Node& node);

}  // namespace temper
