#pragma once

#include "fuzz/generator/workload/step_drawer.h"

// Draws the steps of repro/case/steps/process.h. Threads and forks are never nested.
namespace temper {

inline bool Draw(StepDrawer& drawer, ThreadStep& step) {
  if (drawer.depth() == 0) step.steps = drawer.DrawNested(drawer.weights());
  return !step.steps.empty();
}

inline bool Draw(StepDrawer& drawer, ForkStep& step) {
  if (drawer.depth() == 0)
    step.steps = drawer.DrawNested(drawer.weights().With({Weight<ExitStep>(0)}));
  return !step.steps.empty();
}

inline bool Draw(StepDrawer& /*drawer*/, ExitStep& /*step*/) { return true; }

}  // namespace temper
