#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// A graph of up to about `max_nodes` for threads to share. Most have branches that can run at once;
// some give back the type that they take, as an update in place needs; and some fail when they run,
// on several branches.
CaseGraph DrawWorkloadGraph(const Grammar& grammar, int max_nodes, Random& random);

// A chain or two of the nodes whose kernels have most to prepare.
CaseGraph DrawLayerGraph(const Grammar& grammar, int min_nodes, Random& random);

// Cheap nodes of one type, with the forks and joins that make a memory plan hard.
CaseGraph DrawLatticeGraph(const Grammar& grammar, int max_nodes, Random& random);

// A few layers over one input, whose first axis is the batch. All its other inputs are weights.
CaseGraph DrawTrainableGraph(const Grammar& grammar, Random& random);
inline constexpr std::string_view kTrainableGraph = "net";

}  // namespace temper
