#pragma once

#include "fuzz/generator/graph/graph_editor.h"

// Edits of what a graph already has. Each returns whether it changed anything; one that returns
// false, or makes a cycle, is to be discarded. They leave most nodes as they are, which keeps
// oneDNN's primitives cached.
namespace temper {

// Its readers get a new input, or its own input if that has the same type.
bool RemoveNode(GraphEditor& editor);
// New attributes and weights for one node.
bool RedrawNode(GraphEditor& editor);
// Points one input of a node at another value of the same type.
bool Reconnect(GraphEditor& editor);
// Makes any value an output, or stops one from being one.
bool ToggleOutput(GraphEditor& editor);
// New values for one input, or a switch between input and weight.
bool ChangeData(GraphEditor& editor);
// Makes dimensions of an input bind at run time, or fixes them all again.
bool ChangeDeclaration(GraphEditor& editor);

}  // namespace temper
