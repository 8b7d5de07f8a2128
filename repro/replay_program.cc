#include "repro/replay_program.h"

#include <unistd.h>

#include <iostream>
#include <sstream>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

#include "kernels/onednn/version.h"
#include "kernels/testing/custom.h"
#include "repro/builds.h"
#include "repro/case_runner.h"
#include "repro/child_process.h"
#include "repro/graph_values.h"
#include "repro/known_bugs.h"
#include "repro/replay_flags.h"
#include "repro/replay_server.h"
#include "repro/sweep.h"
#include "repro/workload/process_ending.h"
#include "runtime/onnx/tensor_file.h"
#include "sanitizers/last_words.h"
#include "sanitizers/unobserved.h"
#include "sanitizers/watchdog.h"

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

Verdict RunSweep(Case c, CaseRunner& runner, TracePrinter& printer) {
  const SweepResult result = Sweep(std::move(c), runner, [&](const Case& variant) {
    printer.Forget();
    std::cout << kFaultsLine << "= " << FaultsText(variant.faults) << " and guard = \""
              << CaseRuntime::kGuardNames[static_cast<size_t>(variant.runtime.guard)] << "\"\n"
              << std::flush;
  });
  std::cout << kPositionsLine << absl::StrJoin(result.positions, " ") << '\n';
  return result.verdict;
}

// A stated schedule goes stale as the code changes, so a fixed series of others follows it.
Verdict RunSchedules(Case c, const ReplayFlags& options, CaseRunner& runner,
                     TracePrinter& printer) {
  if (options.sweep) return RunSweep(std::move(c), runner, printer);
  if (!c.IsWorkload()) return runner.Run(c);
  const Schedule own =
      options.free_running ? Schedule{Schedule::Strategy::kFree} : c.schedule.value_or(Schedule());
  const int64_t last = options.only.value_or(options.schedules.value_or(c.process ? 4 : 40));
  Verdict verdict = std::nullopt;
  for (int64_t index = options.only.value_or(0); index <= last && IsClean(verdict); ++index) {
    c.schedule = index == 0 ? own : own.Other(index);
    std::cout << kScheduleLine << index << ": " << c.schedule->ToString() << '\n' << std::flush;
    const ChildOutcome outcome =
        c.process ? RunInChildProcess(c, options.ForChild()) : ChildOutcome{runner.Run(c)};
    std::cout << outcome.output;
    printer.PrintHash();
    verdict = outcome.verdict;
  }
  // So does the position of a fault.
  if (!IsClean(verdict) || c.faults.empty() || options.only || options.schedules) return verdict;
  c.schedule = own;
  return RunSweep(std::move(c), runner, printer);
}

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
  const absl::StatusOr<Case> c = LoadCase(path);
  if (c.ok() && c->found && !c->found->isa.empty()) setenv(kIsaVariable, c->found->isa.c_str(), 0);
}

int RunCases(const ReplayFlags& options) {
  std::cerr << kIsaLine << OneDnnIsa() << "\n";
  const auto printer = std::make_shared<TracePrinter>(options);
  CaseRunner runner(RegistryUnderTest(), printer, ResultSaver(options.results));
  for (size_t index = 0; const std::string& path : options.cases) {
    const absl::StatusOr<Case> c = LoadCase(path);
    if (!c.ok()) return Conclude(c.status());
    if (const absl::Status status = RunEarlier(*c, runner); !status.ok())
      return Conclude(InContext(status, path));
    printer->Forget();
    if (options.handovers) std::cout << kCaseLine << index++ << '\n' << std::flush;
    const Verdict verdict = InContext(RunSchedules(*c, options, runner, *printer), path);
    if (!IsClean(verdict)) return Conclude(verdict);
  }
  return 0;
}

int RunHere(const ReplayFlags& options) {
  absl::StatusOr<Case> c = LoadCase(options.cases[0]);
  if (!c.ok()) return Conclude(c.status());
  if (!c->process) return Conclude(Invalid("--here is for a case with a 'process' table"));
  const auto printer = std::make_shared<TracePrinter>(options);
  RunToTheEndOfThisProcess(
      *std::move(c), {RegistryUnderTest(), printer}, [printer](const CallCounts& calls) {
        printer->PrintHash();
        std::cout << kCallsLine << absl::StrJoin(calls, " ") << '\n' << std::flush;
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
    if (!known->empty() || options->cases.empty())
      return Conclude(TestAgainst(*known, options->cases));
  }
  if (!options->cases.empty() && options->cases[0].ends_with(".bin"))
    return Conclude(TestAgainst(KnownBugs(), options->cases));
  if (!options->evaluate.empty())
    return Conclude(PrintGraphValues(options->cases[0], options->evaluate, options->results));
  return options->here ? RunHere(*options) : RunCases(*options);
}

}  // namespace temper
