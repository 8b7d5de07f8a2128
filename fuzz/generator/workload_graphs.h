#pragma once

#include "fuzz/generator/graph_editor.h"

namespace temper {

// A graph of up to about `max_nodes` for threads to share. Most have branches that can run at once;
// some give back the type that they take, as an update in place needs; and some fail when they run,
// on several branches.
CaseGraph DrawWorkloadGraph(const Grammar& grammar, int max_nodes, Random& random);

}  // namespace temper
