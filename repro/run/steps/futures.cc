#include "repro/run/steps/futures.h"

namespace temper {

std::shared_ptr<Handle> AwaitFuture(const StepContext& context, FutureHandle& handle,
                                    absl::Duration timeout) {
  if (handle.history->runtime().quiet && !handle.future.ready())
    context.Report(
        Finding{"unfinished-future", "it is not ready although its runtime has been closed"});
  Threading& threading = context.workload().threading();
  const absl::Duration start = threading.Now();
  const absl::Status status = handle.future.Wait(timeout);
  const std::string outcome = StatusText(status);
  if (absl::IsDeadlineExceeded(status)) {
    if (threading.Now() - start < timeout) context.Report(Finding{"early-timeout", outcome});
    return nullptr;
  }
  // These errors concern the wait itself, and say nothing about the work.
  const bool wait_was_refused =
      HasReason(status, reasons::kForked) || HasReason(status, reasons::kWaitInTask);
  if (wait_was_refused && context.IsExcused(status, *handle.history)) {
    context.CheckStatedError(status, *handle.history);
    return nullptr;
  }

  std::optional<Finding> changed;
  bool is_first_wait = false;
  context.journal().UnderLock([&] {
    is_first_wait = !handle.first_outcome;
    if (is_first_wait) handle.first_outcome = outcome;
    if (*handle.first_outcome != outcome)
      changed = {"completed-twice",
                 absl::StrCat("first ", *handle.first_outcome, ", then ", outcome)};
  });
  context.Report(changed);
  context.CheckStatedError(status, *handle.history);
  return handle.CheckOutcome(context, status, is_first_wait);
}

HandleOr Take(const StepContext& context, const WaitStep& step) {
  return AwaitFuture(
      context, context.subject<FutureHandle>(),
      step.timeout_us ? absl::Microseconds(*step.timeout_us) : absl::InfiniteDuration());
}

HandleOr Take(const StepContext& context, const CancelStep& /*step*/) {
  auto& handle = context.subject<FutureHandle>();
  handle.history->cancelling.Set();
  handle.BeforeCancel();
  handle.future.Cancel();
  return nullptr;
}

}  // namespace temper
