#pragma once

#include <algorithm>

#include "fuzz/generator/workload/step_drawer.h"

// Draws the steps of repro/case/steps/memory.h.
namespace temper {

inline bool Draw(StepDrawer& drawer, AllocStep& step) {
  Random& random = drawer.random();
  // Sizes lie around a power of two, where the pool's rounding and its choice of chunk change.
  const int64_t power = int64_t{1} << random.Between(0, random.OneOf({10, 14, 18, 22}));
  step.bytes = std::max<int64_t>(power + random.OneOf({-65, -64, -1, 0, 0, 1, 64, 1000}), 0);
  step.alignment = random.OneOf({1, 4, 8, 64});
  if (random.OneIn(6)) step.count = random.Between(2, random.OneOf({4, 4, 12}));
  if (step.count > 1) step.growth = random.Between(0, step.bytes);
  if (!random.OneIn(8)) step.as = drawer.NewName(HandleKind::kBuffer);
  return drawer.PickHandle(HandleKind::kRuntime, step.runtime) != nullptr;
}

inline bool Draw(StepDrawer& drawer, TrimStep& step) {
  return drawer.PickHandle(HandleKind::kRuntime, step.runtime) != nullptr;
}

}  // namespace temper
