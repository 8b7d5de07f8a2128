#include "repro/run/steps/futures.h"

#include "runtime/base/process.h"
#include "sanitizers/seams/real_threads.h"

namespace temper {
namespace {

// Waits, and checks how long that took.
absl::Status TimedWait(const StepContext& context, const FutureHandle& handle,
                       absl::Duration timeout) {
  // So few stalls cannot add up to an endless timeout.
  constexpr size_t kFewStandstills = 16;
  EngineWatch& watch = context.watch();
  Threading& threading = context.workload().threading();
  const absl::Duration start = threading.Now();
  absl::Status status;
  const auto wait = [&] { status = handle.future.Wait(timeout); };
  TaskScope::InAny() ? watch.ExpectNoWait("wait in a task", wait) : wait();
  const absl::Duration elapsed = threading.Now() - start;
  if (absl::IsDeadlineExceeded(status) && elapsed < timeout)
    context.Report(Finding{"early-timeout", StatusText(status)});
  if (elapsed < timeout || !watch.sees_standstills()) return status;
  if (elapsed > timeout + absl::Seconds(0.5))
    context.Report(Finding{"late-timeout", "a wait took " + absl::FormatDuration(elapsed)});
  if (timeout >= kEndlessTimeout && watch.standstills() < kFewStandstills)
    context.Report(Finding{"lost-wake-up", "only its timeout ended a wait: " + StatusText(status)});
  return status;
}

}  // namespace

std::shared_ptr<Handle> AwaitFuture(const StepContext& context, FutureHandle& handle,
                                    absl::Duration timeout) {
  if (handle.history->runtime().quiet && !handle.future.ready())
    context.Report(
        Finding{"unfinished-future", "it is not ready although its runtime has been closed"});
  const absl::Status status = TimedWait(context, handle, timeout);
  const std::string outcome = StatusText(status);
  if (handle.history->IsInherited() && handle.future.sequence() != 0 &&
      !HasReason(status, reasons::kForked))
    context.Report(Finding{"use-after-fork", "an inherited future gives " + outcome});
  if (absl::IsDeadlineExceeded(status)) return nullptr;
  // These errors concern the wait itself, and say nothing about the work.
  const bool wait_was_refused =
      HasReason(status, reasons::kForked) || HasReason(status, reasons::kWaitInTask);
  if (wait_was_refused && context.IsExcused(status, *handle.history)) {
    context.CheckStatedError(status, *handle.history);
    return nullptr;
  }

  if (handle.job != nullptr) context.watch().NoteOutcome(*handle.job, status);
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
  context.watch().ExpectNoWait("cancel", [&] { handle.future.Cancel(); });
  handle.history->cancelled.Set();
  if (handle.job == nullptr) return nullptr;
  // The moment at which a caller that polls would take its inputs back.
  if (handle.future.ready()) {
    context.watch().NoteReady(*handle.job);
  } else {
    context.watch().Edit([&] { handle.job->must_fail = handle.job->unready_after_cancel = true; });
  }
  return nullptr;
}

}  // namespace temper
