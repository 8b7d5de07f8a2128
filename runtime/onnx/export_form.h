#pragma once

#include "runtime/graph/graph.h"

namespace temper {

// A graph is wired by ids, in any order, and a model by names, in order. This gives a graph that
// means the same when it is read by names: its nodes are sorted, each value in use has a name of
// its own, and each port's value has the port's name. A graph that already is so stays as it is,
// and so does a mistake such as a cycle. Ids that name no value, or two ports that clash, are
// errors.
absl::StatusOr<Graph> ToExportForm(Graph graph);

}  // namespace temper
