#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

#include "kernels/testing/random.h"
#include "repro/launch/memory_folder.h"
#include "repro/run/workload/step_context.h"

namespace temper {

// Blocks the calling thread for `time` on the clock of `threading`.
void SleepOn(Threading& threading, absl::Duration time);

// The base of the classes that take a scenario's actions. Only the step's own thread may use it.
//
// Faults, tight budgets and other threads' closes reach a scenario like any other step, so every
// call may fail. An action that meets such a failure checks that it has changed nothing, and ends.
class Scenario {
 protected:
  explicit Scenario(const StepContext& context);

  // Calls `take` with the index in `names` of each action, until there is a finding or a stop.
  // Returns what `Take` must return.
  HandleOr Play(std::span<const std::string> actions, std::span<const std::string_view> names,
                absl::FunctionRef<void(size_t)> take);

  // Returns whether `call` has succeeded. An error that the case does not explain is a finding.
  bool Succeeded(const absl::Status& status, std::string_view call);
  // Whether the case has a fault, a tight budget or another thread, so that any call may fail. This
  // is for errors that reach the scenario only as text.
  bool IsDisturbed() const;
  // Checks that a call with the mistake `what` has failed with `code`, and with `reason` if given.
  void ExpectRefusal(const absl::Status& status, std::string_view what,
                     absl::StatusCode code = absl::StatusCode::kInvalidArgument,
                     std::string_view reason = "");
  // Reports a finding unless `holds` is true, and returns `holds`.
  bool Expect(bool holds, std::string_view signature, std::string_view details);
  // The same, for a description of a difference that is empty if there is none.
  bool ExpectNone(std::string_view difference, std::string_view signature) {
    return Expect(difference.empty(), signature, difference);
  }
  void Report(std::optional<Finding> finding);
  // Takes no further action. An error means that the case or the host is at fault.
  void Stop(absl::Status cause = absl::OkStatus());
  bool stopped() const { return stopped_; }

  // Starts a thread under the workload's schedule. Dropping the result joins it.
  std::unique_ptr<Thread> Spawn(std::function<void()> body) const;
  // Lets the other threads go ahead for a moment. They need not have finished afterwards.
  void Pause() const;
  // Returns new elements from -1 to 1, or small integers.
  Tensor DrawTensor(DType dtype, Dims dims);

  // Makes `folder_`, and replaces `runtime_` by an inline runtime that uses the system's files.
  absl::Status UseRealFiles();
  // Checks that this process has no file of `folder_` open, and that no partial file or lock file
  // is left there.
  void ExpectTidyFolder();

  const StepContext& context_;
  std::optional<MemoryFolder> folder_;
  std::shared_ptr<Runtime> runtime_;
  Random random_{0};  // Each action seeds it anew.

 private:
  History& history_;
  std::string action_ = "before the first action";
  bool stopped_ = false;
  absl::Status cause_;
};

}  // namespace temper
