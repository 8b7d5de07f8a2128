#include "repro/case_runner.h"

#include <utility>

#include "repro/step_runner.h"
#include "runtime/engine/cpu_device.h"

namespace temper {

CaseRunner::CaseRunner(std::shared_ptr<const Registry> registry)
    : registry_(std::move(registry)),
      generators_(BuiltinGenerators()),
      reference_(Runtime::Create(registry_, {.threads = 1}).value()) {}

Verdict CaseRunner::Run(const Case& c) {
  ++statistics_.cases;
  std::shared_ptr<GuardedMemory> guarded;
  if (c.runtime.guard == CaseRuntime::Guard::kEnd) guarded = guarded_at_end_;
  if (c.runtime.guard == CaseRuntime::Guard::kStart) guarded = guarded_at_start_;
  const auto recorder = std::make_shared<RunRecorder>(guarded, statistics_.launches);
  // No spinning: campaigns keep every core busy.
  ABSL_ASSIGN_OR_RETURN(
      std::shared_ptr<Runtime> runtime,
      Runtime::Create(registry_, {.threads = static_cast<int>(c.runtime.threads),
                                  .memory_limit = static_cast<size_t>(c.runtime.memory_limit),
                                  .threading = SystemThreading(absl::ZeroDuration()),
                                  .device = guarded != nullptr ? CpuDevice(guarded) : CpuDevice(),
                                  .observer = recorder}));
  {
    StepRunner steps(c, {runtime, guarded.get(), *recorder, generators_, reference_->environment(),
                         statistics_});
    for (size_t index = 0; index < c.steps.size(); ++index) {
      const std::string step = absl::StrCat("step ", index + 1);
      ABSL_ASSIGN_OR_RETURN(std::optional<Finding> finding,
                            InContext(steps.Run(c.steps[index]), step));
      if (finding) return Finding{finding->signature, absl::StrCat(step, ": ", finding->details)};
    }
  }
  if (const size_t live = runtime->memory_stats().live_bytes; live > 0) {
    return Finding{
        "leak: runtime memory",
        absl::StrCat(live, " bytes are live after every session and tensor was dropped")};
  }
  return std::nullopt;
}

}  // namespace temper
