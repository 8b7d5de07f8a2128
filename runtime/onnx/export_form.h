#pragma once

#include "runtime/graph/graph.h"

namespace temper {

// A Graph connects its nodes by ids and lists them in any order, while an ONNX model connects them
// by names and lists them in the order of execution. This returns a graph that means the same when
// it is read by names: the nodes are sorted, each value in use has a unique name, and the value of
// each input or output has that port's name.
//
// A graph that meets these rules is returned unchanged. A mistake that a model can hold too, such
// as a cycle, is kept. An id that names no value is an error, and so are two ports with one name.
absl::StatusOr<Graph> ToExportForm(Graph graph);

}  // namespace temper
