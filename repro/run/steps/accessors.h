#pragma once

#include "repro/run/workload/step_context.h"

// Takes the step of repro/case/steps/accessors.h.
namespace temper {

HandleOr Take(const StepContext& context, const InspectStep& step);

}  // namespace temper
