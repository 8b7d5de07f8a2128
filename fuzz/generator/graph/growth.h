#pragma once

#include "fuzz/generator/graph/graph_editor.h"

// Graph edits that add nodes. Each returns whether it added any.
namespace temper {

// Draws the type of a new input: mostly a few hundred floats in a non-square shape, sometimes
// another element type, a scalar or an empty tensor.
TensorType DrawType(Random& random, int min_rank, int max_rank);

// Returns the shape of a vector, such as a bias, that broadcasts to `dims`, which has an axis. The
// vector mostly lies along `usual_axis`, and otherwise along another, which fusion must notice.
Dims DrawVectorShape(Random& random, const Dims& dims, size_t usual_axis);

// Returns a value that `generator` accepts as its subject, or kNoValue. The value mostly exists
// already, and is otherwise a new input.
ValueId DrawSubject(GraphEditor& editor, const Generator& generator);

// Adds one node of any operator.
bool AddNode(GraphEditor& editor);

// Adds a chain of nodes that the passes can fuse, or a similar chain that they must leave alone.
bool AddChain(GraphEditor& editor);

// Adds a copy of a node, or a new node of the same operator on the same subject. Both exercise the
// elimination of common subexpressions.
bool AddDuplicateNode(GraphEditor& editor);

// Copies up to five consecutive nodes from another graph of the same opset.
bool AddFrom(GraphEditor& editor, const GraphEditor& donor);

}  // namespace temper
