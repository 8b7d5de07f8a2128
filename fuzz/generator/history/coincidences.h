#pragma once

#include "fuzz/generator/graph/graph_editor.h"

// Draws shapes and values that look like a special case without being one. Code that recognizes the
// case by a size, or by one element, then takes the wrong path.
namespace temper {

// Makes two extents of the graph's inputs equal, or all that are above 1, or makes one of them 1.
// Temper's resolver accepts the result, but ONNX may not, so only a `doubtful` run may use it.
bool MergeExtents(GraphEditor& editor);

// Now and then gives `input`, if it is a short vector, one usual value in all but a few elements.
// `input` must not be pinned.
void SometimesMakeNearlyUniform(GraphEditor& editor, ValueId input);

}  // namespace temper
