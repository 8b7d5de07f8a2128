#pragma once

#include "fuzz/generator/workload/step_drawer.h"

// Draws the step of repro/case/steps/tasks.h.
namespace temper {

// There are few names, so that tasks often conflict.
inline std::vector<std::string> DrawTaskVariables(Random& random) {
  std::vector<std::string> names(random.OneOf({0, 1, 1, 1, 2, 3}));
  for (std::string& name : names) name = random.OneOf({"a", "a", "b", "b", "c", "d"});
  return names;
}

inline bool Draw(StepDrawer& drawer, TaskStep& step) {
  constexpr int kMaxDepth = 2;
  Random& random = drawer.random();
  drawer.PickHandle(HandleKind::kRuntime, step.runtime);
  step.reads = DrawTaskVariables(random);
  step.writes = DrawTaskVariables(random);
  step.fail = random.OneIn(12);
  step.stream = random.Between(0, 2);
  if (!random.OneIn(3)) step.as = drawer.NewName(HandleKind::kFuture);
  if (drawer.depth() < kMaxDepth && random.OneIn(3))
    step.steps = drawer.DrawNested(drawer.weights());
  return true;
}

}  // namespace temper
