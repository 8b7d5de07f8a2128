#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// GELU, layer normalisation or attention as exporters spell them out, or something that just
// misses being one. Returns whether it added any.
bool AddTransformerChain(GraphEditor& editor);

}  // namespace temper
