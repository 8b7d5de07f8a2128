#include "repro/worker/replay_program.h"

#include <unistd.h>

#include <iostream>
#include <sstream>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

#include "kernels/backends/onednn/version.h"
#include "kernels/testing/custom.h"
#include "repro/launch/builds.h"
#include "repro/launch/case_needs.h"
#include "repro/launch/child_process.h"
#include "repro/launch/known_bugs.h"
#include "repro/run/case_runner.h"
#include "repro/run/step_log.h"
#include "repro/run/sweep.h"
#include "repro/run/unseen_submits.h"
#include "repro/run/workload/process_ending.h"
#include "repro/worker/graph_values.h"
#include "repro/worker/replay_flags.h"
#include "repro/worker/replay_server.h"
#include "runtime/onnx/tensor_file.h"
#include "sanitizers/config/unobserved.h"
#include "sanitizers/crash/last_words.h"
#include "sanitizers/crash/watchdog.h"

namespace temper {
namespace {

// Follows one run, and prints its hash even if that run ends the process.
class TracePrinter final : public TraceListener {
 public:
  explicit TracePrinter(const ReplayFlags& flags)
      : verbose_(flags.trace), handovers_(flags.handovers) {}

  void OnEvent(const TraceEvent& event) override {
    if (!trace_) trace_.emplace();
    trace_->Add(event);
    hash_line_.set_text(absl::StrCat(kHashLine, HashText(trace_->hash()), "\n"));
    if (verbose_) std::cout << event.ToString() << '\n' << std::flush;
  }
  void OnHandover(const Handover& handover) override {
    if (handovers_)
      std::cout << absl::StrCat(kHandoverLine, handover.point, " ", handover.thread, " ",
                                handover.forced, "\n")
                << std::flush;
  }
  void Forget() {
    const Unobserved unobserved;
    trace_.reset();
    hash_line_.set_text("");
  }
  void PrintHash() {
    const Unobserved unobserved;
    hash_line_.Speak();
    Forget();
  }

 private:
  const bool verbose_;
  const bool handovers_;
  std::optional<Trace> trace_;
  LastWords hash_line_{stdout};
};

// Runs one case in every way that the flags ask for.
class CaseReplay {
 public:
  CaseReplay(Case c, const ReplayFlags& options, CaseRunner& runner, TracePrinter& printer)
      : case_(std::move(c)), options_(options), runner_(runner), printer_(printer) {}

  Verdict Run() {
    Verdict verdict = RunEveryWay();
    if (IsClean(verdict)) NoteRefusalsOfUnseenSubmits(case_, log_);
    return verdict;
  }

  const StepLog& log() const { return log_; }

 private:
  Verdict RunEveryWay() {
    const int64_t others = options_.schedules.value_or(case_.process ? 4 : 40);
    if (options_.sweep) {
      // A sweep does not check stated errors, so plain runs follow it until none is left to check.
      Verdict verdict = RunSweep();
      for (int64_t index = 0; index <= others && IsClean(verdict) && MissesACheck(); ++index)
        verdict = RunSchedule(index);
      return verdict;
    }
    // A stated schedule goes stale as the code changes, so a fixed series of others follows it.
    const int64_t last = case_.IsWorkload() ? options_.only.value_or(others) : 0;
    for (int64_t index = std::min(options_.only.value_or(0), last); index <= last; ++index) {
      if (Verdict verdict = RunSchedule(index); !IsClean(verdict)) return verdict;
    }
    // So does the position of a fault.
    if (case_.faults.empty() || options_.only || options_.schedules) return std::nullopt;
    return RunSweep();
  }

  bool MissesACheck() const { return !log_.MissedChecks().empty(); }

  Verdict RunOnce(const Case& c) {
    if (!c.process) return runner_.Run(c);
    const ChildOutcome outcome = RunInChildProcess(c, options_.ForChild());
    std::cout << log_.TakeLines(outcome.output);
    return outcome.verdict;
  }

  Verdict RunSchedule(int64_t index) {
    if (!case_.IsWorkload()) return runner_.Run(case_);
    case_.schedule = index == 0 ? own_ : own_.Other(index);
    std::cout << kScheduleLine << index << ": " << case_.schedule->ToString() << '\n' << std::flush;
    Verdict verdict = RunOnce(case_);
    printer_.PrintHash();
    return verdict;
  }

  Verdict RunSweep() {
    Case swept = case_;
    swept.schedule = own_;
    log_.Follow(swept);
    const SweepResult result = Sweep(std::move(swept), runner_, [&](const Case& variant) {
      printer_.Forget();
      std::cout << kFaultsLine << "= " << FaultsText(variant.faults) << " and guard = \""
                << CaseRuntime::kGuardNames[static_cast<size_t>(variant.runtime.guard)] << "\"\n"
                << std::flush;
      // The runner keeps a child's output to itself, so the log would miss the sweep's full run.
      if (variant.process && variant.faults.empty() && MissesACheck())
        log_.TakeLines(RunInChildProcess(variant).output);
    });
    printer_.Forget();
    log_.Follow(case_);
    std::cout << kPositionsLine << absl::StrJoin(result.positions, " ") << '\n';
    return result.verdict;
  }

  Case case_;
  const ReplayFlags& options_;
  CaseRunner& runner_;
  TracePrinter& printer_;
  const Schedule own_ = options_.free_running ? Schedule{Schedule::Strategy::kFree}
                                              : case_.schedule.value_or(Schedule());
  StepLog log_{case_};
};

// Their own findings are beside the point: they ran clean when the sequence was recorded.
absl::Status RunEarlier(const Case& c, CaseRunner& runner) {
  for (const std::string& text : c.earlier) {
    ABSL_ASSIGN_OR_RETURN(const Case earlier, InContext(ParseCase(text), "earlier"));
    runner.Run(earlier, kPointsPerInput).IgnoreError();
  }
  return absl::OkStatus();
}

// Saves each value that a kernel computed, and prints a line about it.
RecordListener ResultSaver(const std::filesystem::path& folder) {
  if (folder.empty()) return nullptr;
  return [folder, count = 0](const Graph& graph, const RunRecord& record) mutable {
    for (const Node& node : graph.nodes) {
      for (const ValueId id : node.outputs) {
        const auto found = record.computed.find(id);
        if (found == record.computed.end()) continue;
        const auto& [value, op, kernel, detail] = found->second;
        const std::string file = absl::StrCat(count++, ".pb");
        if (const absl::Status saved = WriteTensorFile(folder / file, value); !saved.ok())
          _exit(Conclude(absl::UnavailableError(saved.message())));
        std::cout << absl::StrCat(kResultLine, file, "\t", absl::CHexEscape(graph.NameOf(id)), "\t",
                                  op, " ", kernel, detail.empty() ? "" : " ", detail, "\n")
                  << std::flush;
      }
    }
  };
}

// oneDNN reads the variable once, on first use.
void UseIsaOf(const std::string& path) {
  if (const std::string isa = IsaOf(path); !isa.empty()) setenv(kIsaVariable, isa.c_str(), 0);
}

// A case that this host cannot make fail still runs, since it may fail in another way.
int RunCases(const ReplayFlags& options) {
  std::cerr << kIsaLine << OneDnnIsa() << "\n";
  const auto printer = std::make_shared<TracePrinter>(options);
  CaseRunner runner(RegistryUnderTest(), printer, ResultSaver(options.results));
  std::string missed;
  std::string skipped;
  for (size_t index = 0; const std::string& path : options.cases) {
    const absl::StatusOr<Case> c = LoadCase(path);
    if (!c.ok()) return Conclude(c.status());
    absl::Status needs = CheckCanRun(*c);
    if (needs.ok()) {
      if (const absl::Status status = RunEarlier(*c, runner); !status.ok())
        return Conclude(InContext(status, path));
      printer->Forget();
      if (options.handovers) std::cout << kCaseLine << index << '\n' << std::flush;
      CaseReplay replay(*c, options, runner, *printer);
      if (const Verdict verdict = InContext(replay.Run(), path); !IsClean(verdict))
        return Conclude(verdict);
      for (const std::string& check : replay.log().MissedChecks())
        absl::StrAppend(&missed, path, ": ", check, "\n");
      if (const int64_t count = replay.log().StepsWithoutEffect(); count > 0)
        std::cout << kNoEffectLine << count << '\n';
      needs = CheckCanFail(*c);
    }
    ++index;
    if (!needs.ok() && !IsSkipped(needs)) return Conclude(InContext(needs, path));
    if (!needs.ok()) absl::StrAppend(&skipped, path, ": skipped: ", needs.message(), "\n");
  }
  std::cerr << skipped << missed;
  if (missed.empty()) return skipped.empty() ? 0 : kExitSkipped;
  std::cerr
      << "Repair the case. If a refusal is what it tests, state that as the step's `error`.\n";
  return kExitMissedCheck;
}

// In programs of their own: a fuzzer for a byte-level input, and else this one.
int TestAgainstKnownBugs(const KnownBugs& known, const ReplayFlags& options) {
  Verdict verdict = TestAgainst(known, options.cases);
  for (const std::string& path : options.cases) {
    if (!IsClean(verdict) || !path.ends_with(".bin")) continue;
    if (const absl::Status isa = CheckIsa(IsaOf(path)); !isa.ok())
      verdict = Skipped(absl::StrCat(path, ": skipped: ", isa.message()));
  }
  return Conclude(verdict);
}

int RunHere(const ReplayFlags& options) {
  absl::StatusOr<Case> c = LoadCase(options.cases[0]);
  if (!c.ok()) return Conclude(c.status());
  if (!c->process) return Conclude(Invalid("--here is for a case with a 'process' table"));
  const auto printer = std::make_shared<TracePrinter>(options);
  const auto log = std::make_shared<StepLog>(*c);
  RunToTheEndOfThisProcess(
      *std::move(c), {RegistryUnderTest(), printer}, [printer, log](const CallCounts& calls) {
        printer->PrintHash();
        std::cout << log->Lines() << kCallsLine << absl::StrJoin(calls, " ") << '\n' << std::flush;
      });
  return 0;
}

}  // namespace

CallCounts ParseCalls(std::string_view numbers) {
  CallCounts counts = {};
  std::istringstream stream{std::string(numbers)};
  for (int64_t& count : counts) stream >> count;
  return counts;
}

int ReplayProgram(std::span<char* const> arguments) {
  const absl::StatusOr<ReplayFlags> options = ParseReplayFlags(arguments);
  if (!options.ok()) return Conclude(options.status());
  if (options->serve) return ServeReplays();
  if (options->libraries) {
    std::cout << LibraryVersions() << "\n";
    return 0;
  }
  if (options->cases.size() == 1) UseIsaOf(options->cases[0]);
  if (options->time_limit_s > 0)
    StartWatchdog(absl::Seconds(options->time_limit_s), options->memory_limit_mib << 20);
  if (!options->known_bugs.empty()) {
    const absl::StatusOr<KnownBugs> known = KnownBugs::Load(options->known_bugs);
    if (!known.ok()) return Conclude(known.status());
    if (!known->empty() || options->cases.empty()) return TestAgainstKnownBugs(*known, *options);
  }
  if (!options->cases.empty() && options->cases[0].ends_with(".bin"))
    return TestAgainstKnownBugs(KnownBugs(), *options);
  if (!options->evaluate.empty())
    return Conclude(PrintGraphValues(options->cases[0], options->evaluate, options->results));
  return options->here ? RunHere(*options) : RunCases(*options);
}

}  // namespace temper
