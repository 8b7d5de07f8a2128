#include "fuzz/campaign/investigator.h"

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

// A case that ends within so many times its limit is slow, not hung.
constexpr int kPatience = 5;
// The fuzzers try no more schedules than this on one input.
constexpr int kEffort = 10;
constexpr int kEffortForARareFailure = 100;
// Bugs met while minimising those that were met while minimising.
constexpr int kMaxDepth = 2;
constexpr int kAttempts = 3;

std::string ProgramFor(bool is_case, const std::string& target) {
  return is_case ? "temper_replay" : "fuzz_" + target;
}

bool IsTimeout(const FailingInput& failing) { return failing.signature == "timeout"; }

// Bytes that crash the reader must not be read in this process.
absl::StatusOr<Case> CaseIn(const FailingInput& failing) {
  return ParseCase(RunsCases(failing.target) ? failing.input : "");
}

// A case that is at fault does not reproduce anything.
absl::StatusOr<std::optional<Crash>> OnlyIfSound(absl::StatusOr<std::optional<Crash>> result) {
  if (result.ok() || absl::IsUnavailable(result.status())) return result;
  return std::nullopt;
}

}  // namespace

Finding KilledFuzzer() {
  return {"crash", absl::StrCat("the fuzzer ended with status ", 128 + SIGKILL)};
}

absl::Status Investigator::WithRetries(absl::FunctionRef<absl::Status()> work) {
  for (int attempt = 1;; ++attempt) {
    absl::Status status = work();
    if (!absl::IsUnavailable(status) || attempt == kAttempts) return status;
    ABSL_ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Create());
    triage_ = std::make_unique<Triage>(std::move(folder), limits_);
  }
}

std::function<bool()> Investigator::For(absl::Duration time) const {
  return [this, deadline = absl::Now() + time] { return absl::Now() < deadline && go_on_(); };
}

absl::Status Investigator::Investigate(const FailingInput& failing, const History& history) {
  const absl::StatusOr<Case> c = CaseIn(failing);
  if (c.ok() && ledger_.CountIfExplained(failing.signature, TraitsOf(*c))) return absl::OkStatus();
  const std::string text = ToJson(failing);
  const std::filesystem::path file = ledger_.folder().Inbox() / (ContentHash(text) + ".json");
  if (const absl::Status kept = WriteFile(file, text); !kept.ok())
    return absl::UnavailableError(
        absl::StrCat(kept.message(), "\nThis is the finding that it was to hold:\n", text));
  return OfFile(file, failing, history);
}

absl::Status Investigator::Resume(const std::filesystem::path& file) {
  ABSL_ASSIGN_OR_RETURN(const std::optional<FailingInput> failing,
                        ledger_.folder().LoadWaiting(file));
  if (!failing) return absl::OkStatus();
  const absl::Status can_run = CheckCanReplay(
      CaseIn(*failing).value_or(Case()), {failing->signature, failing->sanitizer, failing->isa},
      failing->kernels, ProgramFor(RunsCases(failing->target), failing->target), allows_cuda_);
  if (can_run.ok()) return OfFile(file, *failing, nullptr);
  ledger_.EditLog([&](RunLog& log) {
    log.problems.push_back(absl::StrCat(file.string(), " still waits: ", can_run.message()));
  });
  return absl::OkStatus();
}

absl::Status Investigator::OfFile(const std::filesystem::path& file, const FailingInput& failing,
                                  const History& history) {
  ABSL_RETURN_IF_ERROR(WithRetries(
      [&] { return RunsCases(failing.target) ? OfCase(failing, history) : OfBytes(failing); }));
  unlink(file.c_str());
  return absl::OkStatus();
}

absl::Status Investigator::OfBytes(FailingInput failing) {
  CaseLimits patient = limits_;
  patient.time *= kPatience;
  ABSL_ASSIGN_OR_RETURN(const std::optional<Finding> finding,
                        ReplayBytes(failing, *triage_, patient));
  if (!finding && WasKilled({failing.signature, failing.details})) return absl::OkStatus();
  if (!finding) return IsTimeout(failing) ? FileAsSlow(failing) : FileUnreproduced(failing);
  failing.signature = finding->signature;
  failing.details = finding->details;
  ABSL_ASSIGN_OR_RETURN(const Ledger::Task task, ledger_.Claim(failing.signature, {}));
  if (task == Ledger::Task::kNothing) return absl::OkStatus();
  const absl::Cleanup release = [&] { ledger_.Release(finding->signature); };
  if (task != Ledger::Task::kFile) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(Dossier dossier, MinimiseBytes(failing, *triage_, limits_, kConfirmingRuns,
                                                       For(time_to_minimise_)));
  return ledger_.File(std::move(dossier)).status();
}

absl::Status Investigator::OfCase(const FailingInput& failing, const History& history) {
  const bool was_killed = WasKilled({failing.signature, failing.details});
  std::optional<Crash> crash;
  if (absl::StatusOr<Case> c = ParseCase(failing.input); c.ok()) {
    c->found = {failing.signature};
    triage_->limits().time = limits_.time * (IsTimeout(failing) ? kPatience : 1);
    const absl::Cleanup restore = [&] { triage_->limits() = limits_; };
    const Build build{failing.sanitizer, failing.isa};
    const absl::Time start = absl::Now();
    if (IsTimeout(failing)) {
      ABSL_ASSIGN_OR_RETURN(crash, OnlyIfSound(triage_->Reproduce(*c, build, /*effort=*/0)));
    }
    // If its own schedule is quick, it was another that took the time.
    if (!crash && absl::Now() - start < limits_.time / kPatience) {
      ABSL_ASSIGN_OR_RETURN(crash, OnlyIfSound(triage_->Reproduce(*c, build, kEffort)));
    }
  }
  if (!crash && IsTimeout(failing)) return FileAsSlow(failing);
  // The signal came from outside, and not because this input exhausted the machine.
  if (!crash && was_killed) return absl::OkStatus();
  // What a sanitizer sees can depend on all that its process has done, and another schedule may do.
  for (const std::string_view sanitizer : kSanitizers) {
    const absl::StatusOr<Case> c = CaseIn(failing);
    const Build build{std::string(sanitizer), failing.isa};
    if (crash || !c.ok() || !build.Invoke("temper_replay").ok()) continue;
    ABSL_ASSIGN_OR_RETURN(crash,
                          OnlyIfSound(triage_->Reproduce(*c, build, kEffortForARareFailure)));
  }
  if (!crash && history) {
    ABSL_ASSIGN_OR_RETURN(crash, AfterEarlierInputs(failing, history()));
  }
  return crash ? OfCrash(*std::move(crash), failing.target, 0) : FileUnreproduced(failing);
}

// The last of `history` is the input itself, unless the report came at exit, as a leak's does.
absl::StatusOr<std::optional<Crash>> Investigator::AfterEarlierInputs(
    const FailingInput& failing, const std::vector<std::string>& history) {
  absl::StatusOr<Case> c = ParseCase(history.empty() ? "" : history.back());
  if (!c.ok()) return std::nullopt;
  c->found = {failing.signature};
  for (size_t count = 8; c->earlier.size() + 1 < history.size() && go_on_(); count *= 8) {
    c->earlier.assign(history.end() - 1 - std::min(count, history.size() - 1), history.end() - 1);
    ABSL_ASSIGN_OR_RETURN(
        std::optional<Crash> crash,
        OnlyIfSound(triage_->Reproduce(*c, {failing.sanitizer, failing.isa}, /*effort=*/1)));
    // So many cases may take longer than one is allowed.
    if (crash && crash->finding.kind() != "hang") return crash;
  }
  return std::nullopt;
}

absl::Status Investigator::OfCrash(Crash crash, const std::string& target, int depth) {
  if (ledger_.IsSymptom(crash.finding.signature)) {
    ABSL_ASSIGN_OR_RETURN(crash, triage_->NearestToTheCause(std::move(crash)));
  }
  const std::string signature = crash.finding.signature;
  ABSL_ASSIGN_OR_RETURN(const Ledger::Task task, ledger_.Claim(signature, TraitsOf(crash.c)));
  if (task == Ledger::Task::kNothing) return absl::OkStatus();
  const absl::Cleanup release = [&] { ledger_.Release(signature); };
  const bool files = task == Ledger::Task::kFile;
  const std::function<bool()> go_on = For(files ? time_to_minimise_ : time_to_minimise_ / 6);
  ABSL_ASSIGN_OR_RETURN(Triaged triaged,
                        triage_->Finish(std::move(crash), files ? kConfirmingRuns : 0,
                                        [&](const Case&) { return go_on(); }));
  if (!files) return ledger_.AddTrigger(signature, TraitsOf(triaged.crash.c));
  if (triaged.failures == 0 && WasKilled(triaged.crash.finding))
    return depth > 0 ? absl::OkStatus() : absl::UnavailableError(triaged.crash.finding.details);
  if (triaged.crash.finding.signature != signature) ledger_.NoteSymptom(signature);
  ABSL_RETURN_IF_ERROR(ledger_.File(Dossier::Of(triaged, target)).status());
  for (Crash& other : triaged.others) {
    if (depth < kMaxDepth) ABSL_RETURN_IF_ERROR(OfCrash(std::move(other), target, depth + 1));
  }
  return absl::OkStatus();
}

absl::Status Investigator::FileUnreproduced(const FailingInput& failing) {
  Dossier dossier = Dossier::OfBytes(failing);
  dossier.record.runs = 1;
  if (absl::StatusOr<Case> c = CaseIn(failing); c.ok()) {
    c->found = FoundIn({failing.sanitizer, failing.isa}, *c, failing.signature);
    dossier.c = *std::move(c);
    dossier.record.input = "case.toml";
  }
  return ledger_.File(std::move(dossier)).status();
}

absl::Status Investigator::FileAsSlow(const FailingInput& failing) {
  const std::string name = absl::StrCat(failing.target, "-", ContentHash(failing.input),
                                        RunsCases(failing.target) ? ".toml" : ".bin");
  ABSL_RETURN_IF_ERROR(WriteFile(ledger_.folder().Slow() / name, failing.input));
  ledger_.EditLog([&](RunLog& log) { log.slow_inputs.push_back(name); });
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> Investigator::ReplayStored(const FindingRecord& record) {
  const std::filesystem::path path = ledger_.folder().InputOf(record);
  if (!record.is_case()) {
    ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    ABSL_ASSIGN_OR_RETURN(const std::optional<Finding> finding,
                          ReplayBytes({record.target, record.sanitizer, record.isa, "", "", bytes},
                                      *triage_, limits_));
    if (finding && record.runs == 0)
      ABSL_RETURN_IF_ERROR(OfBytes({record.target, record.sanitizer, record.isa, "", "", bytes}));
    return finding ? std::optional(finding->signature) : std::nullopt;
  }
  ABSL_ASSIGN_OR_RETURN(const Case c, LoadCase(path));
  const absl::StatusOr<std::optional<Crash>> replayed =
      triage_->Reproduce(c, {record.sanitizer, record.isa});
  // The fix for such a graph may be to refuse it.
  if (IsDoubtful(c) && absl::IsInvalidArgument(replayed.status())) return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(const std::optional<Crash> crash, replayed);
  if (!crash) return std::nullopt;
  if (crash->finding.signature != record.signature) {
    ABSL_RETURN_IF_ERROR(OfCrash(*crash, record.target, 0));
  } else if (!record.minimal) {
    const std::function<bool()> go_on = For(time_to_minimise_);
    ABSL_ASSIGN_OR_RETURN(
        const Triaged triaged,
        triage_->Finish(*crash, kConfirmingRuns, [&](const Case&) { return go_on(); }));
    ABSL_RETURN_IF_ERROR(ledger_.File(Dossier::Of(triaged, record.target)).status());
  }
  return crash->finding.signature;
}

absl::StatusOr<std::string> Investigator::ReplayUntilSure(const FindingRecord& record) {
  const absl::StatusOr<Case> c =
      record.is_case() ? LoadCase(ledger_.folder().InputOf(record)) : Case();
  if (!c.ok()) return std::string(c.status().message());
  const absl::Status can_run =
      CheckCanReplay(*c, record.where(), record.kernels,
                     ProgramFor(record.is_case(), record.target), allows_cuda_);
  if (!can_run.ok()) return std::string(can_run.message());
  // A record with no replays gets them back from one that fails.
  const int needed = record.CleanReplaysNeeded();
  for (int replay = 0; replay < (record.runs == 0 ? 1 : needed); ++replay) {
    const absl::StatusOr<std::optional<std::string>> signature = ReplayStored(record);
    if (absl::IsUnavailable(signature.status())) return signature.status();
    if (!signature.ok()) return std::string(signature.status().message());
    if (*signature == record.signature) ledger_.NoteReplays(record, /*still_fails=*/true);
    if (signature->has_value())
      return **signature == record.signature ? "" : "it fails first with " + **signature;
    if (!go_on_()) return "the run was interrupted";
  }
  if (record.runs == 0) return "its files were damaged, so a clean replay proves nothing";
  if (needed == 0) return "no replay has ever shown it";
  // A workload whose steps are now refused runs clean without reaching the bug.
  if (record.is_case() && c->IsWorkload()) {
    ABSL_ASSIGN_OR_RETURN(const ReplayResult replayed, Replay(ledger_.folder().InputOf(record),
                                                              {.sanitizer = record.sanitizer}));
    if (!replayed.missed_checks.empty())
      return "its case misses a check: " + replayed.missed_checks;
  }
  ledger_.NoteReplays(record, /*still_fails=*/false);
  return "";
}

absl::Status Investigator::Recheck(const FindingRecord& record) {
  return WithRetries([&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const std::string obstacle, ReplayUntilSure(record));
    ledger_.EditLog([&](RunLog& log) {
      log.not_replayed.erase(record.id);
      if (!obstacle.empty()) log.not_replayed[record.id] = obstacle;
    });
    return absl::OkStatus();
  });
}

}  // namespace temper
