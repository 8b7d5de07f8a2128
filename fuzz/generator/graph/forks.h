#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// Adds a computed value with several readers in any order: some that could overwrite it, and some
// that need only its type or shape. Returns whether it added a node.
bool AddFork(GraphEditor& editor);

}  // namespace temper
