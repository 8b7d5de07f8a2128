#pragma once

#include "fuzz/generator/workload/step_drawer.h"

// Draws the steps of repro/case/steps/handles.h.
namespace temper {

inline bool Draw(StepDrawer& drawer, CloseStep& step) {
  using enum HandleKind;
  Random& random = drawer.random();
  if (random.OneIn(2) && drawer.PickHandle({kQueue, kStore}, step.handle) != nullptr) return true;
  if (!random.OneIn(3)) return drawer.PickHandle({kSession}, step.handle) != nullptr;
  step.drain = random.OneIn(2);
  return drawer.PickHandle({kRuntime}, step.handle) != nullptr;
}

inline bool Draw(StepDrawer& drawer, DropStep& step) {
  return drawer.PickHandle(AllHandleKinds(), step.handle) != nullptr;
}

inline bool Draw(StepDrawer& drawer, ReadStep& step) {
  using enum HandleKind;
  // Reading a runtime is rare, since a pool's report of its blocks needs the slow symbolizer.
  if (drawer.weights().Includes<AllocStep>() && drawer.random().OneIn(8))
    return drawer.PickHandle({kRuntime}, step.handle) != nullptr;
  return drawer.PickHandle({kTensor, kResult, kBuffer}, step.handle) != nullptr;
}

}  // namespace temper
