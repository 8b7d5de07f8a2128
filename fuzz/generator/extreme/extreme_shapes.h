#pragma once

#include "fuzz/generator/extreme/graph_sketch.h"

// Extreme shapes, and a few cheap nodes that accept any shape.
namespace temper {

// Returns a shape of this rank with at most a few hundred elements.
Dims DrawManyAxes(Random& random, int rank);

// Returns a shape in which one axis is at or just beyond 2^bits, and the others are tiny.
Dims DrawVastAxis(Random& random, int rank, int bits);

// Fills an empty sketch with `nodes` nodes in a row on an input of the shape `dims`, which must
// have an axis that is not empty. They favor the longest axis, and an empty tensor stays empty.
void SketchAxisOperators(GraphSketch& sketch, Dims dims, int nodes);

}  // namespace temper
