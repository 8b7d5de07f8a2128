#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// Draws the subgraphs that `request` describes, and attaches them to `node`. The subgraphs capture
// values of `outer`, and may add inputs to `outer`. Returns false if a subgraph could not be drawn.
bool AddBodies(GraphEditor& outer, DraftBodies request, Node& node);

}  // namespace temper
