#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// Puts one mistake into the graph or into the step that runs it, and states the error that must
// come. Returns false if the chosen mistake does not fit; the editor is then to be discarded.
bool AddMistake(GraphEditor& editor, Step& run);

// Gives an operand of the last node a slightly different shape, and prefers one that our resolver
// accepts: if that is wrong, a kernel gets what it was not written for. False if none fits.
bool ReshapeAnOperand(GraphEditor& editor);

}  // namespace temper
