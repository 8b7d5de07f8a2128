#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// Draws the subgraphs that `request` describes, and gives them to `node`. They capture values of
// `outer`, to which they may add inputs. Returns false if one did not come about.
bool AddBodies(GraphEditor& outer, DraftBodies request, Node& node);

}  // namespace temper
