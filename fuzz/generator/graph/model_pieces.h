#pragma once

#include <vector>

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// Cuts a model into short runs of nodes and shrinks their shapes to fuzzing size. The pieces keep
// the model's operators, attributes and small integer constants, but none of its weights or names.
absl::StatusOr<std::vector<Case>> CutIntoPieces(Graph model, const OperatorCatalog& catalog);

}  // namespace temper
