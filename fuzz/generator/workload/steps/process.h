#pragma once

#include "fuzz/generator/workload/step_drawer.h"

// Draws the steps of repro/case/steps/process.h. A thread is never nested.
namespace temper {

inline bool Draw(StepDrawer& drawer, ThreadStep& step) {
  if (drawer.depth() == 0) step.steps = drawer.DrawNested(drawer.weights());
  return !step.steps.empty();
}

inline bool Draw(StepDrawer& drawer, ForkStep& step) {
  Random& random = drawer.random();
  const StepWeights weights = drawer.weights().With({Weight<ExitStep>(0), Weight<ForkStep>(0)});
  // A fork costs so much that most children try every kind of step, on whatever they inherit.
  step.steps = random.OneIn(4) ? drawer.DrawNested(weights) : drawer.DrawEachKind(weights);
  return !step.steps.empty();
}

inline bool Draw(StepDrawer& /*drawer*/, ExitStep& /*step*/) { return true; }

}  // namespace temper
