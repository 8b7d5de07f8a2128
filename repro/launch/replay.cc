#include "repro/launch/replay.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "repro/case/case.h"
#include "repro/launch/builds.h"
#include "repro/launch/case_needs.h"
#include "repro/launch/child_process.h"
#include "repro/launch/process.h"
#include "repro/worker/replay_program.h"

namespace temper {
namespace {

constexpr absl::Duration kReplayTimeLimit = absl::Minutes(5);
constexpr absl::Duration kSweepTimeLimit = absl::Hours(1);

// How this replay differs from the run that found the case. The replay program itself says what the
// case needs and its build lacks.
std::string Difference(const Found& found, const std::string& sanitizer) {
  if (!found.sanitizer.empty() && found.sanitizer != sanitizer)
    return absl::StrCat("it was found under ", found.sanitizer);
  if (!NamesOtherVersions(found.libraries)) return "";
  return absl::StrCat("it was found with ", found.libraries, ", and this build has ",
                      LibraryVersions());
}

// What the replay program's output says of the schedules that it ran.
struct ScheduleLog {
  explicit ScheduleLog(std::string_view output) {
    for (std::string_view line : absl::StrSplit(output, '\n')) {
      if (absl::ConsumePrefix(&line, kScheduleLine)) {
        last = absl::StrSplit(line, absl::MaxSplits(": ", 1));
        setting = "schedule = " + last.second;
      } else if (line.starts_with(kFaultsLine)) {
        setting = line;
        last = {};
      } else if (absl::ConsumePrefix(&line, kPositionsLine)) {
        positions = ParseCalls(line);
      } else if (absl::ConsumePrefix(&line, kNoEffectLine)) {
        if (!absl::SimpleAtoi(line, &steps_without_effect)) steps_without_effect = 0;
      } else if (absl::ConsumePrefix(&line, kHashLine) && last.first == "0") {
        own_hash = line;
      }
    }
  }

  std::pair<std::string, std::string> last;  // Its number and its text.
  std::string setting;                       // Of the last run.
  std::string own_hash;
  CallCounts positions = {};
  int64_t steps_without_effect = 0;
};

}  // namespace

absl::StatusOr<ReplayResult> Replay(const std::filesystem::path& path,
                                    const ReplayOptions& options) {
  if (options.sweep && (options.trace || options.free_running || options.schedules >= 0))
    return Invalid(
        "--sweep uses the case's own schedule, so it excludes --trace, --free-running and "
        "--schedules");
  ABSL_ASSIGN_OR_RETURN(const Case c, LoadCase(path));
  const Found found = c.found.value_or(Found());
  ABSL_ASSIGN_OR_RETURN(const Build build,
                        InContext(BuildFor(c, options.sanitizer, options.builds), path.string()));
  const std::string& sanitizer = build.sanitizer;
  ABSL_ASSIGN_OR_RETURN(Invocation invocation, build.Invoke("temper_replay"));
  invocation.arguments.push_back(path);
  std::vector<std::string>& arguments = invocation.arguments;
  if (options.free_running) arguments.emplace_back("--free-running");
  if (options.sweep) arguments.emplace_back("--sweep");
  if (options.schedules >= 0)
    arguments.insert(arguments.end(), {"--schedules", absl::StrCat(options.schedules)});

  const absl::Duration limit =
      options.sweep || !c.faults.empty() ? kSweepTimeLimit : kReplayTimeLimit;
  ReplayResult result{sanitizer};
  std::string traced = "0";
  for (int64_t run = 0; run < options.runs; ++run) {
    ABSL_ASSIGN_OR_RETURN(const ProcessResult process, RunProcess(invocation, limit));
    const Verdict verdict = VerdictOf(process);
    result.cannot_reproduce = Difference(found, sanitizer);
    if (IsSkipped(verdict.status())) {
      result.cannot_reproduce =
          absl::StripPrefix(verdict.status().message(), path.string() + ": skipped: ");
    } else if (!verdict.ok() && process.status == kExitMissedCheck) {
      result.missed_checks = verdict.status().message();
    } else {
      ABSL_RETURN_IF_ERROR(verdict.status());
    }
    std::optional<Finding> finding = verdict.value_or(std::nullopt);
    const ScheduleLog log(process.output);
    result.steps_without_effect = log.steps_without_effect;
    if (!log.own_hash.empty()) result.trace_hashes.push_back(log.own_hash);
    result.positions = log.positions;
    if (finding) {
      ++result.failures;
      ++result.signatures[finding->signature];
    }
    if (!finding || result.first) continue;
    result.first = std::move(finding);
    traced = log.last.first;
    result.failed_with = log.setting;
  }
  if (options.trace && c.IsWorkload() && !traced.empty()) {
    arguments.insert(arguments.end(), {"--trace", "--only", traced});
    ABSL_ASSIGN_OR_RETURN(const ProcessResult process, RunProcess(invocation, kReplayTimeLimit));
    result.trace = process.output;
  }
  if (result.failures > 0) result.cannot_reproduce = result.missed_checks = "";
  return result;
}

}  // namespace temper
