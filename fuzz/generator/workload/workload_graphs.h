#pragma once

#include "fuzz/generator/graph/graph_editor.h"

// Draws the small graphs that the threads of a workload share.
namespace temper {

// Returns a graph of up to about `max_nodes` nodes. Most have branches that can run at once. Some
// return the type that they take, which an update in place needs. Some fail on several branches
// when they run.
CaseGraph DrawWorkloadGraph(const OperatorCatalog& catalog, int max_nodes, Random& random);

// Returns one or two chains of the operators whose kernels take the most work to prepare.
CaseGraph DrawLayerGraph(const OperatorCatalog& catalog, int min_nodes, Random& random);

// Returns a lattice: cheap nodes on one tensor type, with the forks and joins that make a memory
// plan hard.
CaseGraph DrawLatticeGraph(const OperatorCatalog& catalog, int max_nodes, Random& random);

// Returns a few layers over one input, whose first axis is the batch. All other inputs are weights.
CaseGraph DrawTrainableGraph(const OperatorCatalog& catalog, Random& random);
// The name under which a generated case holds that graph.
inline constexpr std::string_view kTrainableGraph = "net";

}  // namespace temper
