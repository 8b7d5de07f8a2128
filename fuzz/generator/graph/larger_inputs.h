#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// Returns data for the inputs that have an open batch dimension, with that dimension one larger.
// Returns an empty map if the graph might not be valid for the larger inputs.
ByName<CaseTensor> LargerInputs(GraphEditor editor);

}  // namespace temper
