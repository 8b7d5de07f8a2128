#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// The inputs with each dimension that binds at run time one larger, if the graph is valid so.
ByName<CaseTensor> LargerInputs(GraphEditor editor);

}  // namespace temper
