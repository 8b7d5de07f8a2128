#pragma once

#include "repro/run/workload/step_context.h"

// Takes the steps of repro/case/steps/stores.h. They record each push and pull in a StoreRecord,
// which is checked against the reference optimizer at the end.
namespace temper {

HandleOr Take(const StepContext& context, const StoreStep& step);
HandleOr Take(const StepContext& context, const PushStep& step);
HandleOr Take(const StepContext& context, const PullParametersStep& step);

}  // namespace temper
