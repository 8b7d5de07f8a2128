#pragma once

#include "repro/run/workload/step_context.h"

// Takes the steps of repro/case/steps/handles.h. Each kind of handle supplies its own Close and
// Read.
namespace temper {

HandleOr Take(const StepContext& context, const CloseStep& step);
HandleOr Take(const StepContext& context, const DropStep& step);
HandleOr Take(const StepContext& context, const ReadStep& step);

}  // namespace temper
