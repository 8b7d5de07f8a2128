#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// Returns a few nodes of any operators on inputs whose first axis is open. Some work on each row by
// itself. Others mix the rows, or depend on their number, so that a batch would give other results.
CaseGraph DrawServedGraph(const OperatorCatalog& catalog, Random& random);

}  // namespace temper
