#include "repro/replay_program.h"

#include <iostream>
#include <sstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

#include "kernels/builtin.h"
#include "kernels/onednn/version.h"
#include "repro/case_runner.h"
#include "repro/child_process.h"
#include "repro/sweep.h"
#include "repro/workload/process_ending.h"
#include "sanitizers/last_words.h"
#include "sanitizers/unobserved.h"

namespace temper {
namespace {

constexpr std::string_view kUsage = R"(usage: temper_replay [OPTION]... CASE...
  --schedules N   after a workload's own schedule, try N others (40, or 4 if it needs a process)
  --only N        run just the Nth schedule; 0 is the case's own
  --trace         print every scheduling event
  --free-running  let threads run in parallel, with no scheduler
  --sweep         make each allocation, thread start, kernel preparation and launch fail in turn
)";

struct Options {
  std::optional<int64_t> schedules;
  std::optional<int64_t> only;
  bool trace = false;
  bool free_running = false;
  bool sweep = false;
  bool here = false;  // This is the child process of the one case.
  std::vector<std::string> cases;
};

std::optional<Options> ParseOptions(std::span<char* const> arguments) {
  Options options;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (argument == "--schedules" || argument == "--only") {
      int64_t& number = (argument == "--only" ? options.only : options.schedules).emplace();
      ++i;
      if (i == arguments.size() || !absl::SimpleAtoi(arguments[i], &number) || number < 0)
        return std::nullopt;
    } else if (argument == "--trace") {
      options.trace = true;
    } else if (argument == "--free-running") {
      options.free_running = true;
    } else if (argument == "--sweep") {
      options.sweep = true;
    } else if (argument == "--here") {
      options.here = true;
    } else if (argument.starts_with("--")) {
      return std::nullopt;
    } else {
      options.cases.emplace_back(argument);
    }
  }
  return options.cases.empty() ? std::nullopt : std::optional(options);
}

// Follows one run, and prints its hash even if that run ends the process.
class TracePrinter {
 public:
  explicit TracePrinter(bool verbose) : verbose_(verbose) {}

  void Add(const TraceEvent& event) {
    if (!trace_) trace_.emplace();
    trace_->Add(event);
    if (verbose_) std::cout << event.ToString() << '\n' << std::flush;
  }
  void Forget() { trace_.reset(); }
  void PrintHash() {
    const Unobserved unobserved;
    if (trace_) std::cout << kHashLine << HashText(trace_->hash()) << '\n' << std::flush;
    trace_.reset();
  }

 private:
  const bool verbose_;
  std::optional<Trace> trace_;
  const LastWords last_words_{[this] { PrintHash(); }};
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
Verdict RunSchedules(Case c, const Options& options, CaseRunner& runner, TracePrinter& printer) {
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
        c.process ? RunInChildProcess(c, options.trace) : ChildOutcome{runner.Run(c)};
    std::cout << outcome.output;
    printer.PrintHash();
    verdict = outcome.verdict;
  }
  // So does the position of a fault.
  if (!IsClean(verdict) || c.faults.empty() || options.only || options.schedules) return verdict;
  c.schedule = own;
  return RunSweep(std::move(c), runner, printer);
}

int Conclude(const Verdict& verdict) {
  if (IsClean(verdict)) return 0;
  if (verdict.ok()) {
    Print(**verdict);
    return 1;
  }
  std::cerr << verdict.status().message() << "\n";
  return absl::IsUnavailable(verdict.status()) ? 3 : 2;
}

int RunHere(const Options& options) {
  absl::StatusOr<Case> c = LoadCase(options.cases[0]);
  if (!c.ok()) return Conclude(c.status());
  if (!c->process) return Conclude(Invalid("--here is for a case with a 'process' table"));
  const auto printer = std::make_shared<TracePrinter>(options.trace);
  RunToTheEndOfThisProcess(
      *std::move(c), {BuiltinRegistry(), std::bind_front(&TracePrinter::Add, printer)},
      [printer](const CallCounts& calls) {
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
  const std::optional<Options> options = ParseOptions(arguments);
  if (!options) {
    std::cerr << kUsage;
    return 2;
  }
  if (options->here) return RunHere(*options);
  std::cerr << "instruction set: " << OneDnnIsa() << "\n";
  TracePrinter printer(options->trace);
  CaseRunner runner(BuiltinRegistry(), std::bind_front(&TracePrinter::Add, &printer));
  for (const std::string& path : options->cases) {
    const absl::StatusOr<Case> c = LoadCase(path);
    const Verdict verdict =
        c.ok() ? InContext(RunSchedules(*c, *options, runner, printer), path) : c.status();
    if (!IsClean(verdict)) return Conclude(verdict);
  }
  return 0;
}

}  // namespace temper
