#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "repro/run/step_log.h"
#include "repro/run/workload/step_thread.h"

namespace temper {

// What a `Take` function works with: its step's handles, and the ways to judge what the runtime
// did.
//
// A step calls the runtime, judges the status at once, and leaves the values to a deferred check:
//
//   const absl::Status status = context.subject<QueueHandle>().queue->Reset(step.position);
//   context.CheckStatedError(status, history);
//   if (!status.ok() && !context.IsExcused(status, history))
//     context.Report(UnexpectedError("reset", status));
//
// A context lives for one step. A deferred check may refer to the step and to the case, which
// outlive the workload, but not to the context or to a handle.
class StepContext {
 public:
  StepContext(StepThread& thread, const Step& step, Handle* subject = nullptr)
      : thread_(thread), step_(step), subject_(subject) {}
  // For work that belongs to no step of the case, and so states no error.
  explicit StepContext(StepThread& thread);
  // Returns a context in which this thread judges the outcome of another step, as a wait does.
  StepContext For(const Step& other) const { return {thread_, other}; }

  const Step& step() const { return step_; }
  StepThread& thread() const { return thread_; }
  Workload& workload() const { return thread_.workload(); }
  const Case& test_case() const { return workload().test_case(); }
  Journal& journal() const { return workload().journal(); }
  EngineWatch& watch() const { return workload().watch(); }

  // The handle that the step acts on. `Kind` must match the kind that its fields declare.
  template <typename Kind>
  Kind& subject() const {
    return static_cast<Kind&>(*subject_);
  }
  // Looks up a further handle. If the result is null, the step must return without doing anything.
  template <typename Kind>
  std::shared_ptr<Kind> Find(std::string_view name) const {
    return std::static_pointer_cast<Kind>(thread_.Find(name));
  }

  // Records a finding, if there is one. The workload goes on, and its first finding is its verdict.
  void Report(std::optional<Finding> finding) const;
  // Defers `check` until the threads have ended. Journal describes `order`.
  void CheckLater(int64_t order, Journal::Check check) const;
  // Records the event for the search for missed checks. A step with `expect` notes
  // kOutputsCompared.
  void Note(StepEvent event) const { NoteStep(step_, event); }

  // Whether something in the case accounts for this error of the object with `history`: an injected
  // fault, a tight budget, a cancel, a close, a fork, an exit or a wait inside a task.
  bool IsExcused(const absl::Status& status, History& history) const;
  // The same, and if so counts the step's result as unchecked.
  bool SkipIfExcused(const absl::Status& status, History& history) const;
  // If the step states an `error`, reports a finding unless `status` is that error. A step that has
  // an `error` field calls this, or CheckFailure, for every outcome.
  void CheckStatedError(const absl::Status& status, History& history) const;
  // Judges a call that failed. The error must be stated or excused, or else be a refusal of bad
  // input that `serially` gives too when it repeats the call later.
  void CheckFailure(const absl::Status& status, History& history,
                    std::function<absl::Status(SerialRunner&)> serially) const;
  // Whether a refusal that serial execution shares passes, or else makes the case a bad one.
  bool accepts_shared_refusals() const;

 private:
  StepThread& thread_;
  const Step& step_;
  Handle* const subject_;
};

// Returns the finding "unexpected-error: `call`".
Finding UnexpectedError(std::string_view call, const absl::Status& status);

// Returns the verdict on a refusal that serial execution gives too. `is_accepted` comes from
// StepContext::accepts_shared_refusals.
Verdict JudgeSharedRefusal(const absl::Status& refusal, bool is_accepted);

}  // namespace temper
