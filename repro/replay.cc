#include "repro/replay.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "repro/builds.h"
#include "repro/case/case.h"
#include "repro/process.h"
#include "repro/replay_program.h"

namespace temper {
namespace {

constexpr absl::Duration kTimeLimit = absl::Minutes(5);
constexpr absl::Duration kSweepTimeLimit = absl::Hours(1);

std::string Difference(const Found& found, const std::string& sanitizer, std::string_view log) {
  if (!found.sanitizer.empty() && found.sanitizer != sanitizer)
    return absl::StrCat("it was found under ", found.sanitizer);
  if (!found.isa.empty() &&
      !absl::StrContains(log, absl::StrCat("instruction set: ", found.isa, "\n")))
    return absl::StrCat("it needs the instruction set ", found.isa);
  if (!found.libraries.empty() && found.libraries != LibraryVersions())
    return absl::StrCat("it was found with ", found.libraries, ", and this build has ",
                        LibraryVersions());
  return "";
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
      } else if (absl::ConsumePrefix(&line, kHashLine) && last.first == "0") {
        own_hash = line;
      }
    }
  }

  std::pair<std::string, std::string> last;  // Its number and its text.
  std::string setting;                       // Of the last run.
  std::string own_hash;
  CallCounts positions = {};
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
  std::string sanitizer = options.sanitizer;
  if (sanitizer.empty()) sanitizer = found.sanitizer.empty() ? "asan" : found.sanitizer;
  if (std::ranges::count(kSanitizers, sanitizer) == 0)
    return Invalid(path.string(), ": found.sanitizer is '", sanitizer, "'; expected asan or tsan");
  ABSL_ASSIGN_OR_RETURN(const std::filesystem::path program,
                        FindProgram(sanitizer, "temper_replay"));
  Invocation invocation{{program, path}};
  if (!found.isa.empty()) invocation.environment["ONEDNN_MAX_CPU_ISA"] = found.isa;

  std::vector<std::string>& arguments = invocation.arguments;
  if (options.free_running) arguments.emplace_back("--free-running");
  if (options.sweep) arguments.emplace_back("--sweep");
  if (options.schedules >= 0)
    arguments.insert(arguments.end(), {"--schedules", absl::StrCat(options.schedules)});

  const absl::Duration limit = options.sweep || !c.faults.empty() ? kSweepTimeLimit : kTimeLimit;
  ReplayResult result{sanitizer};
  std::string traced = "0";
  for (int64_t run = 0; run < options.runs; ++run) {
    ABSL_ASSIGN_OR_RETURN(const ProcessResult process, RunProcess(invocation, limit));
    std::optional<Finding> finding =
        process.status
            ? FindInLog(process.errors)
            : Finding{"timeout", absl::StrCat("still running after ", absl::FormatDuration(limit))};
    if (process.status == 2)
      return Invalid(
          absl::StripAsciiWhitespace(process.errors.substr(process.errors.find('\n') + 1)));
    if (!finding && process.status != 0)
      return absl::UnavailableError(absl::StrCat(program.string(), " ended with status ",
                                                 *process.status, ":\n", process.errors));
    result.cannot_reproduce = Difference(found, sanitizer, process.errors);
    const ScheduleLog log(process.output);
    if (!log.own_hash.empty()) result.trace_hashes.push_back(log.own_hash);
    result.positions = log.positions;
    result.failures += finding ? 1 : 0;
    if (!finding || result.first) continue;
    result.first = std::move(finding);
    traced = log.last.first;
    result.failed_with = log.setting;
  }
  if (options.trace && c.IsWorkload() && !traced.empty()) {
    arguments.insert(arguments.end(), {"--trace", "--only", traced});
    ABSL_ASSIGN_OR_RETURN(const ProcessResult process, RunProcess(invocation, kTimeLimit));
    result.trace = process.output;
  }
  if (result.failures > 0) result.cannot_reproduce.clear();
  return result;
}

}  // namespace temper
