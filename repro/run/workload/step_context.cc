#include "repro/run/workload/step_context.h"

#include <utility>

#include "absl/base/no_destructor.h"

#include "repro/oracles/skips.h"
#include "runtime/base/process.h"

namespace temper {
namespace {

const Step& BlankStep() {
  static const absl::NoDestructor<Step> step;
  return *step;
}

}  // namespace

StepContext::StepContext(StepThread& thread) : StepContext(thread, BlankStep()) {}

void StepContext::Report(std::optional<Finding> finding) const {
  journal().Report(At(thread_.place(), std::move(finding)));
}

void StepContext::CheckLater(int64_t order, Journal::Check check) const {
  journal().Add(order, thread_.place(), std::move(check));
}

bool StepContext::IsExcused(const absl::Status& status, History& history) const {
  // A simulated GPU stays broken after its fault. Every other seam must recover.
  if (FaultInjector::Caused(status))
    return !thread_.is_after_faults() || FaultInjector::Caused(status, Fault::At::kDevice);
  if (absl::IsCancelled(status)) return workload().exiting() || history.Has(&History::cancelling);
  if (absl::IsResourceExhausted(status)) {
    // The author of a case with one thread and no fault can tell which steps will run out of
    // memory, and must state those errors.
    const Case& c = test_case();
    const bool foreseeable =
        !accepts_shared_refusals() && c.threads.size() == 1 && c.faults.empty();
    return !foreseeable && history.settings.is_tight() && HasReason(status, reasons::kMemoryLimit);
  }
  if (!absl::IsFailedPrecondition(status)) return false;
  const bool ending = workload().exiting() || history.Has(&History::closing);
  return (ending && HasReason(status, reasons::kClosed)) ||
         (workload().forked() && watch().MayBeInherited(history) &&
          HasReason(status, reasons::kForked)) ||
         (TaskScope::InAny() && HasReason(status, reasons::kWaitInTask));
}

bool StepContext::SkipIfExcused(const absl::Status& status, History& history) const {
  if (!IsExcused(status, history)) return false;
  CountSkip("result: the step met a fault, a shortage, a cancellation or a close");
  return true;
}

void StepContext::CheckStatedError(const absl::Status& status, History& history) const {
  const std::optional<std::string>& stated = step_.error();
  if (!stated) return;
  NoteIfStated(step_, status);
  // Another error may come first if a fault, a shortage or another thread can cause one.
  const bool may_differ = FaultInjector::Caused(status) || absl::IsResourceExhausted(status) ||
                          workload().exiting() || test_case().threads.size() > 1;
  if (may_differ && IsExcused(status, history))
    return CountSkip("stated error: a fault, a shortage or another thread caused an earlier one");
  Report(CompareWithStatedError(*stated, status));
}

void StepContext::CheckFailure(const absl::Status& status, History& history,
                               std::function<absl::Status(SerialRunner&)> serially) const {
  CheckStatedError(status, history);
  if (step_.error() || SkipIfExcused(status, history)) return;
  NoteRefusal(step_, status);
  const bool is_accepted = accepts_shared_refusals() || thread_.is_after_faults();
  CheckLater(Journal::kAnyTime,
             [call = step_.kind().name, failure = Failure(status), repeat = std::move(serially),
              is_accepted](SerialRunner& serial) -> Verdict {
               if (absl::IsInternal(failure.status())) return InternalError(failure.status());
               if (!IsBadInput(failure.status()) || repeat(serial).ok())
                 return UnexpectedError(call, failure.status());
               return JudgeSharedRefusal(failure.status(), is_accepted);
             });
}

bool StepContext::accepts_shared_refusals() const {
  return test_case().is_valid() || test_case().expect == Expectation::kEither;
}

Finding UnexpectedError(std::string_view call, const absl::Status& status) {
  return {absl::StrCat("unexpected-error: ", call), StatusText(status)};
}

Verdict JudgeSharedRefusal(const absl::Status& refusal, bool is_accepted) {
  if (!is_accepted) return refusal;
  CountSkip("result: serial execution refuses the step too");
  return std::nullopt;
}

}  // namespace temper
