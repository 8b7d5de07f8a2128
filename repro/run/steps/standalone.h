#pragma once

#include <optional>

#include "repro/run/steps/runtimes.h"

// Takes the steps of repro/case/steps/standalone.h, in a graph case or in a workload.
namespace temper {

// Returns nothing if `step` is of another subsystem. `settings` are those of the step's runtime.
std::optional<Verdict> TakeStandalone(const Case& c, const Step& step, const CaseRuntime& settings,
                                      const Runtime& runtime);

HandleOr Take(const StepContext& context, const PoolStep& step);
HandleOr Take(const StepContext& context, const GpuPoolStep& step);
HandleOr Take(const StepContext& context, const FootprintStep& step);
HandleOr Take(const StepContext& context, const ValuesStep& step);

}  // namespace temper
