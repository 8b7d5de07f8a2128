#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// Adds a computed value with several readers in random order. Some readers could overwrite the
// value in place, and some need only its type or shape. Returns whether a node was added.
bool AddFork(GraphEditor& editor);

}  // namespace temper
