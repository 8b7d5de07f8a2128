#pragma once

#include "fuzz/generator/workload/step_drawer.h"

// Draws the steps of repro/case/steps/futures.h.
namespace temper {

inline bool Draw(StepDrawer& drawer, WaitStep& step) {
  const StepDrawer::Known* const future = drawer.PickHandle(HandleKind::kFuture, step.future);
  if (future == nullptr) return false;
  Random& random = drawer.random();
  if (random.OneIn(4)) step.timeout_us = random.OneOf({0, 3, 20, 100, 1000});
  // The first two end between two standstills, and the last must never be what ends a wait.
  if (random.OneIn(6)) step.timeout_us = random.OneOf({3'370'000, 40'370'000, 2'000'000'000});
  if (future->graph != nullptr && random.OneIn(3)) step.as = drawer.NewName(HandleKind::kResult);
  return true;
}

inline bool Draw(StepDrawer& drawer, CancelStep& step) {
  return drawer.PickHandle(HandleKind::kFuture, step.future) != nullptr;
}

}  // namespace temper
