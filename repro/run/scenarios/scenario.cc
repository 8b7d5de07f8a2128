#include "repro/run/scenarios/scenario.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include "kernels/testing/fill.h"
#include "kernels/testing/node_draft.h"
#include "repro/run/steps/runtimes.h"
#include "runtime/session/shared_environment.h"

namespace temper {

void SleepOn(Threading& threading, absl::Duration time) {
  const absl::Duration end = threading.Now() + time;
  const std::unique_ptr<Monitor> monitor = threading.NewMonitor();
  const MonitorLock lock(*monitor);
  while (threading.Now() < end) monitor->Wait(end);
}

Scenario::Scenario(const StepContext& context)
    : context_(context),
      runtime_(context.subject<RuntimeHandle>().runtime),
      random_(context.step().seed()),
      history_(*context.subject<RuntimeHandle>().history) {}

HandleOr Scenario::Play(std::span<const std::string> actions,
                        std::span<const std::string_view> names,
                        absl::FunctionRef<void(size_t)> take) {
  for (size_t index = 0; index < actions.size() && !stopped_; ++index) {
    const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(actions[index], ' ');
    const auto name = std::ranges::find(names, parts.first);
    uint64_t number = 0;
    if (name == names.end() || (!parts.second.empty() && !absl::SimpleAtoi(parts.second, &number)))
      return Invalid("'", actions[index], "' is no action; expected one of ",
                     absl::StrJoin(names, ", "), ", and a number");
    action_ = absl::StrCat("action ", index + 1, " (", actions[index], ")");
    random_ = Random(number);
    take(name - names.begin());
  }
  action_ = "after the last action";
  if (!cause_.ok()) return cause_;
  return nullptr;
}

bool Scenario::Succeeded(const absl::Status& status, std::string_view call) {
  if (status.ok()) return true;
  if (!context_.SkipIfExcused(status, history_)) Report(UnexpectedError(call, status));
  return false;
}

bool Scenario::IsDisturbed() const {
  const Case& c = context_.test_case();
  return !c.faults.empty() || c.threads.size() > 1 || history_.settings.is_tight();
}

void Scenario::ExpectRefusal(const absl::Status& status, std::string_view what,
                             absl::StatusCode code, std::string_view reason) {
  if (status.code() == code && (reason.empty() || HasReason(status, reason))) return;
  if (!status.ok() && context_.SkipIfExcused(status, history_)) return;
  Report(Finding{absl::StrCat(status.ok() ? "not-refused: " : "wrong-refusal: ", what),
                 absl::StrCat("expected ", absl::StatusCodeToString(code), " ", reason, ", got ",
                              StatusText(status))});
}

bool Scenario::Expect(bool holds, std::string_view signature, std::string_view details) {
  if (!holds) Report(Finding{std::string(signature), std::string(details)});
  return holds;
}

void Scenario::Report(std::optional<Finding> finding) {
  if (!finding || std::exchange(stopped_, true)) return;
  finding->details = absl::StrCat(action_, ": ", finding->details);
  context_.Report(std::move(finding));
}

void Scenario::Stop(absl::Status cause) {
  stopped_ = true;
  cause_.Update(std::move(cause));
}

std::unique_ptr<Thread> Scenario::Spawn(std::function<void()> body) const {
  return context_.workload().threading().Spawn("client", std::move(body)).value();
}

void Scenario::Pause() const {
  Threading& threading = context_.workload().threading();
  const std::unique_ptr<Monitor> monitor = threading.NewMonitor();
  const MonitorLock lock(*monitor);
  monitor->Wait(threading.Now() + absl::Microseconds(300));
}

Tensor Scenario::DrawTensor(DType dtype, Dims dims) {
  return MakeFilled(SmallType(dtype, std::move(dims)),
                    {FillRule::kUniform, static_cast<int64_t>(random_.Bits())})
      .value();
}

absl::Status Scenario::UseRealFiles() {
  ABSL_ASSIGN_OR_RETURN(MemoryFolder folder, MemoryFolder::Create());
  folder_.emplace(std::move(folder));
  const std::shared_ptr<const SharedEnvironment> shared = runtime_->shared_environment();
  ABSL_ASSIGN_OR_RETURN(
      runtime_, Runtime::Create(shared->registry, {.threads = 1,
                                                   .engine = Placement::kInline,
                                                   .memory_limit = CaseRuntime::kAmpleMemory,
                                                   .threading = shared->threading,
                                                   .tuning = shared->tuning,
                                                   .freeze_random_numbers = true}));
  return absl::OkStatus();
}

void Scenario::ExpectTidyFolder() {
  namespace fs = std::filesystem;
  // The folder itself is open, for its lock.
  const std::string name = folder_->path().filename() / "";
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd", error)) {
    const fs::path target = fs::read_symlink(entry, error);
    Expect(!absl::StrContains(target.string(), name), "leak: file descriptor",
           absl::StrCat("'", target.filename().string(), "' is still open"));
  }
  for (const auto& entry : fs::recursive_directory_iterator(folder_->path(), error)) {
    const std::string file = entry.path().filename();
    Expect(!absl::StrContains(file, ".partial") && !file.ends_with(".temper-lock"),
           "files: left over", absl::StrCat("'", file, "' was not removed"));
  }
}

}  // namespace temper
