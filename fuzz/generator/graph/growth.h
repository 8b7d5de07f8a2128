#pragma once

#include "fuzz/generator/graph/graph_editor.h"

// Edits that add nodes. Each returns whether it did.
namespace temper {

// A type for a new input: mostly a few hundred floats in a non-square shape, sometimes another
// element type, a scalar or an empty tensor.
TensorType DrawType(Random& random, int min_rank, int max_rank);

// A value that `generator` accepts: mostly one of the graph's, else a new input. May be kNoValue.
ValueId DrawSubject(GraphEditor& editor, const Generator& generator);

// One node of any operator.
bool AddNode(GraphEditor& editor);

// A chain that passes may fuse, or one that just misses.
bool AddChain(GraphEditor& editor);

// A second node like an existing one, on the same inputs, the same or nearly so.
bool AddTwin(GraphEditor& editor);

// Up to a few nodes of another graph of the same opset.
bool AddFrom(GraphEditor& editor, const GraphEditor& donor);

}  // namespace temper
