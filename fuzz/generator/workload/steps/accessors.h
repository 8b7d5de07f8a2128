#pragma once

#include "fuzz/generator/workload/step_drawer.h"

// Draws the step of repro/case/steps/accessors.h.
namespace temper {

inline bool Draw(StepDrawer& drawer, InspectStep& step) {
  return drawer.PickHandle(InspectStep::kSubjects, step.handle) != nullptr;
}

}  // namespace temper
