#pragma once

#include "fuzz/generator/graph/graph_editor.h"

// Breaks valid graphs on purpose, to test how the runtime refuses them.
namespace temper {

// Puts one mistake into the graph or into the step that runs it, and states the error that must
// come. Returns false if the chosen mistake does not fit; the editor is then to be discarded.
bool AddMistake(GraphEditor& editor, RunGraphStep& run);

// Gives an operand of the last node a slightly different shape, and prefers a shape that Temper
// accepts. If Temper is wrong to accept it, a kernel gets an operand that it was not written for.
// Returns false if no operand can be changed.
bool ReshapeAnOperand(GraphEditor& editor);

}  // namespace temper
