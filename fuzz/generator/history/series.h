#pragma once

#include "fuzz/generator/graph/graph_editor.h"

// Draws series of runs in which each differs from an earlier one in one respect, so that a session
// which confuses two runs gives a wrong result.
namespace temper {

// Replaces the steps of a case that has one graph: a session compiles the graph, and runs it
// several times. The graph's inputs are opened as far as the runs need. Every run but the first is
// `doubtful`, and some are meant to fail. Returns false, with the case unchanged, if the graph
// cannot be analyzed.
bool AddSeries(Case& c, const OperatorCatalog& catalog, Random& random);

// Returns `inputs` for a step of a workload, which the graph's declarations admit. They come from
// a short series that depends only on the graph, so that the steps of one session meet near-twins
// and repeat each other.
ByName<CaseTensor> DrawNearbyInputs(const CaseGraph& source, const OperatorCatalog& catalog,
                                    Random& random);

// Opens every dimension of the inputs that are not weights, and leaves the outputs' shapes open.
void OpenInputs(CaseGraph& source);

// Draws the capacities of the caches of sessions and of eager mode.
void DrawCacheCapacities(CaseRuntime& runtime, Random& random);

}  // namespace temper
