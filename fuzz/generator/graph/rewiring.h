#pragma once

#include "fuzz/generator/graph/graph_editor.h"

// Graph edits that change existing nodes and inputs. Each returns whether it changed anything. An
// edit that returns false or makes a cycle must be discarded, as TryEdit does. Most nodes stay as
// they are, which keeps oneDNN's primitives cached.
namespace temper {

// Removes a node. Its readers get the node's first input if that has the same type, and otherwise a
// new graph input.
bool RemoveNode(GraphEditor& editor);
// Draws new attributes and weights for one node.
bool RedrawNode(GraphEditor& editor);
// Points one input of a node at another value of the same type.
bool Reconnect(GraphEditor& editor);
// Adds a random value to the graph's outputs, or removes it from them.
bool ToggleOutput(GraphEditor& editor);
// Draws new data for one input, or turns an input into a weight or a weight into an input.
bool ChangeData(GraphEditor& editor);
// Leaves a dimension of an input open until run time, or fixes all dimensions again.
bool ChangeDeclaration(GraphEditor& editor);

}  // namespace temper
