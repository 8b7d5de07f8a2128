#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// Adds nodes that invite the planner to share memory, or that forbid it in some way: views, work in
// place, values of other sizes, layouts and scratch memory, late shapes, control flow whose state
// changes places, branches that meet, and outputs that are also something else. Returns whether the
// graph has changed.
bool AddSharing(GraphEditor& editor);

}  // namespace temper
