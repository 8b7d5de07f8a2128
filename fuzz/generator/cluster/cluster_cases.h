#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// Returns a case that is one scenario of an inference server or of training across workers. Some
// also have a fault, or a second thread that closes the runtime.
Case DrawClusterCase(const OperatorCatalog& catalog, Random& random);

// Returns a case with such a scenario that differs from `parent` in one action and in its schedule.
// Half of the time, and for any other parent, it returns a new case.
Case MutateClusterCase(const Case& parent, const OperatorCatalog& catalog, Random& random);

}  // namespace temper
