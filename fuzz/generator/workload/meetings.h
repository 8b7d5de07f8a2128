#pragma once

#include "fuzz/generator/workload/script.h"

// Draws the workloads in which threads act on work while it is surely in flight. Random steps
// seldom do that, since a cancel or a close mostly comes before a short run begins or after it has
// ended.
namespace temper {

// Gives `c`, which has no steps yet, its graphs and steps:
//
// 1. Runs, tasks or eager operators start, and stall in their kernels or tasks.
// 2. A thread settles, and then takes a few steps that are drawn by `weights`, perhaps in a task.
//
// Often a second thread takes the same steps. With two runtimes, it takes their mirror image, in
// which the runtimes and all their objects have changed places.
void DrawMeeting(Case& c, const OperatorCatalog& catalog, const StepWeights& weights,
                 Random& random);

}  // namespace temper
