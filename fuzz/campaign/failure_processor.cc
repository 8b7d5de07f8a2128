#include "fuzz/campaign/failure_processor.h"

#include <unistd.h>

#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"

#include "fuzz/campaign/byte_inputs.h"
#include "fuzz/campaign/replay_needs.h"
#include "fuzz/campaign/targets.h"
#include "fuzz/generator/graph/case_mutator.h"
#include "repro/case/content_hash.h"
#include "repro/launch/case_needs.h"
#include "repro/launch/replay.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

// A case that ends within this multiple of its time limit is slow, not hung.
constexpr int kHangFactor = 5;
// How many other schedules a replay tries. The fuzzers try no more than kEffort on one input.
constexpr int kEffort = 10;
constexpr int kEffortForARareFailure = 100;
// Minimizing one bug may reveal others, which are minimized in turn, up to this depth.
constexpr int kMaxDepth = 2;
constexpr int kAttempts = 3;

std::string ProgramFor(bool is_case, const std::string& target) {
  return is_case ? "temper_replay" : "fuzz_" + target;
}

bool IsTimeout(const FailingInput& failing) { return failing.signature == "timeout"; }

// Fails for the input of a byte-level target without parsing it, since it may crash the parser.
absl::StatusOr<Case> CaseIn(const FailingInput& failing) {
  return ParseCase(RunsCases(failing.target) ? failing.input : "");
}

// Turns the error for an invalid case into "it did not fail". Errors of the harness remain.
absl::StatusOr<std::optional<Crash>> IgnoreInvalidCase(
    absl::StatusOr<std::optional<Crash>> result) {
  if (result.ok() || absl::IsUnavailable(result.status())) return result;
  return std::nullopt;
}

}  // namespace

Finding KilledFuzzer() {
  return {"crash", absl::StrCat("the fuzzer ended with status ", 128 + SIGKILL)};
}

absl::Status FailureProcessor::WithRetries(absl::FunctionRef<absl::Status()> work) {
  for (int attempt = 1;; ++attempt) {
    absl::Status status = work();
    if (!absl::IsUnavailable(status) || attempt == kAttempts) return status;
    ABSL_ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Create());
    triage_ = std::make_unique<Triage>(std::move(folder), limits_);
  }
}

std::function<bool()> FailureProcessor::KeepGoingFor(absl::Duration time) const {
  return [this, deadline = absl::Now() + time] { return absl::Now() < deadline && keep_going_(); };
}

absl::Status FailureProcessor::Process(const FailingInput& failing, const History& history) {
  const absl::StatusOr<Case> c = CaseIn(failing);
  if (c.ok() && tracker_.CountIfExplained(failing.signature, TraitsOf(*c))) return absl::OkStatus();
  const std::string text = ToJson(failing);
  const std::filesystem::path file = tracker_.folder().Inbox() / (ContentHash(text) + ".json");
  if (const absl::Status kept = WriteFile(file, text); !kept.ok())
    return absl::UnavailableError(
        absl::StrCat(kept.message(), "\nThis is the finding that it was to hold:\n", text));
  return ProcessInboxFile(file, failing, history);
}

absl::Status FailureProcessor::Resume(const std::filesystem::path& file) {
  ABSL_ASSIGN_OR_RETURN(const std::optional<FailingInput> failing,
                        tracker_.folder().LoadFromInbox(file));
  if (!failing) return absl::OkStatus();
  const absl::Status can_run = CheckCanReplay(
      CaseIn(*failing).value_or(Case()), {failing->signature, failing->sanitizer, failing->isa},
      failing->kernels, ProgramFor(RunsCases(failing->target), failing->target), allows_cuda_);
  if (can_run.ok()) return ProcessInboxFile(file, *failing, nullptr);
  tracker_.EditLog([&](RunLog& log) {
    log.problems.push_back(absl::StrCat(file.string(), " still waits: ", can_run.message()));
  });
  return absl::OkStatus();
}

absl::Status FailureProcessor::ProcessInboxFile(const std::filesystem::path& file,
                                                const FailingInput& failing,
                                                const History& history) {
  ABSL_RETURN_IF_ERROR(WithRetries([&] {
    return RunsCases(failing.target) ? ProcessCase(failing, history) : ProcessBytes(failing);
  }));
  unlink(file.c_str());
  return absl::OkStatus();
}

absl::Status FailureProcessor::ProcessBytes(FailingInput failing) {
  CaseLimits patient = limits_;
  patient.time *= kHangFactor;
  ABSL_ASSIGN_OR_RETURN(const std::optional<Finding> finding,
                        ReplayBytes(failing, *triage_, patient));
  if (!finding && WasKilled({failing.signature, failing.details})) return absl::OkStatus();
  if (!finding) return IsTimeout(failing) ? FileAsSlow(failing) : FileUnreproduced(failing);
  failing.signature = finding->signature;
  failing.details = finding->details;
  ABSL_ASSIGN_OR_RETURN(const FindingTracker::Task task, tracker_.Claim(failing.signature, {}));
  if (task == FindingTracker::Task::kNothing) return absl::OkStatus();
  const absl::Cleanup release = [&] { tracker_.Release(finding->signature); };
  if (task != FindingTracker::Task::kFile) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(
      FindingFiles files,
      MinimizeBytes(failing, *triage_, limits_, kConfirmingRuns, KeepGoingFor(time_to_minimize_)));
  return tracker_.File(std::move(files)).status();
}

absl::Status FailureProcessor::ProcessCase(const FailingInput& failing, const History& history) {
  const bool was_killed = WasKilled({failing.signature, failing.details});
  std::optional<Crash> crash;
  if (absl::StatusOr<Case> c = ParseCase(failing.input); c.ok()) {
    c->found = {failing.signature};
    triage_->limits().time = limits_.time * (IsTimeout(failing) ? kHangFactor : 1);
    const absl::Cleanup restore = [&] { triage_->limits() = limits_; };
    const Build build{failing.sanitizer, failing.isa};
    // ASan's report says more, and gives the signature under which ASan's fuzzers file the bug.
    const Build asan{"asan", failing.isa};
    if (failing.sanitizer == kFastBuild && !IsTimeout(failing) &&
        asan.Invoke("temper_replay").ok()) {
      ABSL_ASSIGN_OR_RETURN(crash, IgnoreInvalidCase(triage_->Reproduce(*c, asan, kEffort)));
      if (crash && crash->finding.kind() == "hang") crash.reset();  // ASan may only be slower.
    }
    const absl::Time start = absl::Now();
    if (IsTimeout(failing)) {
      ABSL_ASSIGN_OR_RETURN(crash, IgnoreInvalidCase(triage_->Reproduce(*c, build, /*effort=*/0)));
    }
    // Other schedules are tried unless the case's own schedule was slow enough to explain a
    // timeout.
    if (!crash && absl::Now() - start < limits_.time / kHangFactor) {
      ABSL_ASSIGN_OR_RETURN(crash, IgnoreInvalidCase(triage_->Reproduce(*c, build, kEffort)));
    }
  }
  if (!crash && IsTimeout(failing)) return FileAsSlow(failing);
  // The signal came from outside, and not because this input exhausted the machine.
  if (!crash && was_killed) return absl::OkStatus();
  // Whether a sanitizer reports a bug can depend on all that its process did before. More
  // schedules, or another build, may show the bug in a fresh process.
  for (const std::string_view sanitizer : kFuzzingBuilds) {
    const absl::StatusOr<Case> c = CaseIn(failing);
    const Build build{std::string(sanitizer), failing.isa};
    if (crash || !c.ok() || !build.Invoke("temper_replay").ok()) continue;
    ABSL_ASSIGN_OR_RETURN(crash,
                          IgnoreInvalidCase(triage_->Reproduce(*c, build, kEffortForARareFailure)));
  }
  if (!crash && history) {
    ABSL_ASSIGN_OR_RETURN(crash, ReproduceWithHistory(failing, history()));
  }
  return crash ? ProcessCrash(*std::move(crash), failing.target, 0) : FileUnreproduced(failing);
}

// The last input of `history` is the failing one, unless the report came at exit, as for a leak.
absl::StatusOr<std::optional<Crash>> FailureProcessor::ReproduceWithHistory(
    const FailingInput& failing, const std::vector<std::string>& history) {
  absl::StatusOr<Case> c = ParseCase(history.empty() ? "" : history.back());
  if (!c.ok()) return std::nullopt;
  c->found = {failing.signature};
  for (size_t count = 8; c->earlier.size() + 1 < history.size() && keep_going_(); count *= 8) {
    c->earlier.assign(history.end() - 1 - std::min(count, history.size() - 1), history.end() - 1);
    ABSL_ASSIGN_OR_RETURN(
        std::optional<Crash> crash,
        IgnoreInvalidCase(triage_->Reproduce(*c, {failing.sanitizer, failing.isa}, /*effort=*/1)));
    // The cases together may exceed the time limit for one case, which is not a hang.
    if (crash && crash->finding.kind() != "hang") return crash;
  }
  return std::nullopt;
}

absl::Status FailureProcessor::ProcessCrash(Crash crash, const std::string& target, int depth) {
  if (tracker_.IsSymptom(crash.finding.signature)) {
    ABSL_ASSIGN_OR_RETURN(crash, triage_->NearestToTheCause(std::move(crash)));
  }
  const std::string signature = crash.finding.signature;
  ABSL_ASSIGN_OR_RETURN(const FindingTracker::Task task,
                        tracker_.Claim(signature, TraitsOf(crash.c)));
  if (task == FindingTracker::Task::kNothing) return absl::OkStatus();
  const absl::Cleanup release = [&] { tracker_.Release(signature); };
  const bool must_file = task == FindingTracker::Task::kFile;
  const std::function<bool()> keep_going =
      KeepGoingFor(must_file ? time_to_minimize_ : time_to_minimize_ / 6);
  ABSL_ASSIGN_OR_RETURN(Triaged triaged,
                        triage_->Finish(std::move(crash), must_file ? kConfirmingRuns : 0,
                                        [&](const Case&) { return keep_going(); }));
  if (!must_file) return tracker_.AddTrigger(signature, TraitsOf(triaged.crash.c));
  if (triaged.failures == 0 && WasKilled(triaged.crash.finding))
    return depth > 0 ? absl::OkStatus() : absl::UnavailableError(triaged.crash.finding.details);
  if (triaged.crash.finding.signature != signature) tracker_.NoteSymptom(signature);
  ABSL_RETURN_IF_ERROR(tracker_.File(FindingFiles::Of(triaged, target)).status());
  for (Crash& other : triaged.others) {
    if (depth < kMaxDepth) ABSL_RETURN_IF_ERROR(ProcessCrash(std::move(other), target, depth + 1));
  }
  return absl::OkStatus();
}

absl::Status FailureProcessor::FileUnreproduced(const FailingInput& failing) {
  FindingFiles files = FindingFiles::OfBytes(failing);
  files.record.runs = 1;
  if (absl::StatusOr<Case> c = CaseIn(failing); c.ok()) {
    c->found = FoundIn({failing.sanitizer, failing.isa}, *c, failing.signature);
    files.c = *std::move(c);
    files.record.input = "case.toml";
  }
  return tracker_.File(std::move(files)).status();
}

absl::Status FailureProcessor::FileAsSlow(const FailingInput& failing) {
  const std::string name = absl::StrCat(failing.target, "-", ContentHash(failing.input),
                                        RunsCases(failing.target) ? ".toml" : ".bin");
  ABSL_RETURN_IF_ERROR(WriteFile(tracker_.folder().Slow() / name, failing.input));
  tracker_.EditLog([&](RunLog& log) { log.slow_inputs.push_back(name); });
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> FailureProcessor::ReplayStored(
    const FindingRecord& record) {
  const std::filesystem::path path = tracker_.folder().InputOf(record);
  if (!record.is_case()) {
    ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    ABSL_ASSIGN_OR_RETURN(const std::optional<Finding> finding,
                          ReplayBytes({record.target, record.sanitizer, record.isa, "", "", bytes},
                                      *triage_, limits_));
    if (finding && record.runs == 0)
      ABSL_RETURN_IF_ERROR(
          ProcessBytes({record.target, record.sanitizer, record.isa, "", "", bytes}));
    return finding ? std::optional(finding->signature) : std::nullopt;
  }
  ABSL_ASSIGN_OR_RETURN(const Case c, LoadCase(path));
  const absl::StatusOr<std::optional<Crash>> replayed =
      triage_->Reproduce(c, {record.sanitizer, record.isa});
  // If the graph may be invalid, refusing it is a correct fix.
  if (c.expect == Expectation::kEither && IsBadInput(replayed.status()) &&
      !IsUnreadableCase(replayed.status()))
    return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(const std::optional<Crash> crash, replayed);
  if (!crash) return std::nullopt;
  if (crash->finding.signature != record.signature) {
    ABSL_RETURN_IF_ERROR(ProcessCrash(*crash, record.target, 0));
  } else if (!record.minimal) {
    const std::function<bool()> keep_going = KeepGoingFor(time_to_minimize_);
    ABSL_ASSIGN_OR_RETURN(
        const Triaged triaged,
        triage_->Finish(*crash, kConfirmingRuns, [&](const Case&) { return keep_going(); }));
    ABSL_RETURN_IF_ERROR(tracker_.File(FindingFiles::Of(triaged, record.target)).status());
  }
  return crash->finding.signature;
}

absl::StatusOr<std::string> FailureProcessor::ReplayUntilSure(const FindingRecord& record) {
  const absl::StatusOr<Case> c =
      record.is_case() ? LoadCase(tracker_.folder().InputOf(record)) : Case();
  if (!c.ok()) return std::string(c.status().message());
  const absl::Status can_run =
      CheckCanReplay(*c, record.where(), record.kernels,
                     ProgramFor(record.is_case(), record.target), allows_cuda_);
  if (!can_run.ok()) return std::string(can_run.message());
  // A record that counts no replays was damaged. It is replayed once, and filed anew if it fails.
  const int needed = record.CleanReplaysNeeded();
  for (int replay = 0; replay < (record.runs == 0 ? 1 : needed); ++replay) {
    const absl::StatusOr<std::optional<std::string>> signature = ReplayStored(record);
    if (absl::IsUnavailable(signature.status())) return signature.status();
    if (!signature.ok()) return std::string(signature.status().message());
    if (*signature == record.signature) tracker_.NoteReplays(record, /*still_fails=*/true);
    if (signature->has_value())
      return **signature == record.signature ? "" : "it fails first with " + **signature;
    if (!keep_going_()) return "the run was interrupted";
  }
  if (record.runs == 0) return "its files were damaged, so a clean replay proves nothing";
  if (needed == 0) return "no replay has ever shown it";
  // A workload whose steps are now refused runs clean without reaching the bug.
  if (record.is_case() && c->IsWorkload()) {
    ABSL_ASSIGN_OR_RETURN(const ReplayResult replayed, Replay(tracker_.folder().InputOf(record),
                                                              {.sanitizer = record.sanitizer}));
    if (replayed.first) return "it still fails with " + replayed.first->signature;
    if (!replayed.missed_checks.empty())
      return "its case misses a check: " + replayed.missed_checks;
  }
  tracker_.NoteReplays(record, /*still_fails=*/false);
  return "";
}

absl::Status FailureProcessor::Recheck(const FindingRecord& record) {
  return WithRetries([&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const std::string not_replayed, ReplayUntilSure(record));
    tracker_.EditLog([&](RunLog& log) {
      log.not_replayed.erase(record.id);
      if (!not_replayed.empty()) log.not_replayed[record.id] = not_replayed;
    });
    return absl::OkStatus();
  });
}

}  // namespace temper
