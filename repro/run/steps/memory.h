#pragma once

#include "repro/run/steps/runtimes.h"

// Takes the steps of repro/case/steps/memory.h, and checks the pool against its MemoryAudit.
namespace temper {

// Checks what the runtime reports about its live blocks, and the system about its free memory.
void CheckMemoryReports(const StepContext& context, const RuntimeHandle& runtime);

HandleOr Take(const StepContext& context, const AllocStep& step);
HandleOr Take(const StepContext& context, const TrimStep& step);

}  // namespace temper
