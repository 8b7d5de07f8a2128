#include "repro/launch/replay_process.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

#include "repro/case/anonymous_file.h"
#include "repro/launch/builds.h"
#include "repro/launch/older_builds.h"
#include "runtime/base/enum_names.h"
#include "sanitizers/reports/report_parser.h"

namespace temper {
namespace {

constexpr absl::Duration kChildTimeLimit = absl::Seconds(45);
constexpr int kExitCannotExecute = 127;

// A campaign stores a crash as its signature and details alone, for itself and for later releases
// to read. So these words, which the status follows, are part of that format.
constexpr std::string_view kBeforeCrashStatus = "ended with status ";

}  // namespace

absl::StatusOr<ProcessResult> RunReplayProgram(Invocation invocation, absl::Duration timeout) {
  invocation.sends_messages = true;
  ABSL_ASSIGN_OR_RETURN(ProcessResult result, RunProcess(invocation, timeout));
  if (result.messages.empty()) result.messages = MessagesOfOlderBuild(invocation.arguments, result);
  return result;
}

Verdict VerdictOf(const ProcessResult& result) {
  if (std::optional<Finding> finding = FindInLog(result.errors)) return finding;
  if (result.status == 0) return std::nullopt;
  if (!result.status) return Finding{"hang", "the process was killed at its time limit"};
  // With several cases there may be several errors. The exit status tells which one counts.
  for (const protocol::Error& error : protocol::FindAll<protocol::Error>(result.messages)) {
    absl::Status status = error.ToStatus();
    if (!status.ok() && ExitStatusOf(status) == result.status) return status;
  }
  const std::string_view errors = absl::StripAsciiWhitespace(result.errors);
  // The loader and temper_host send no messages.
  if (result.status == kExitBrokenSetUp || result.status == kExitCannotExecute)
    return absl::UnavailableError(errors);
  return Finding{"crash",
                 absl::StrCat("the process ", kBeforeCrashStatus, *result.status, "\n", errors)};
}

bool WasKilled(const Finding& finding) {
  const auto died_of = [&](int signal) {
    return absl::StrContains(finding.details, absl::StrCat(kBeforeCrashStatus, 128 + signal));
  };
  return finding.signature == "crash" &&
         std::ranges::any_of(std::array{SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGUSR1, SIGUSR2},
                             died_of);
}

Invocation InvocationFor(const Case& c, const std::filesystem::path& folder) {
  const CaseProcess::Library library = c.process.value_or(CaseProcess()).library;
  Invocation invocation{{folder / "temper_replay"}};
  if (library != CaseProcess::Library::kLinked) {
    invocation.arguments = {folder / "temper_host", folder / "temper_replay.so",
                            std::string(EnumName(library))};
    if (library == CaseProcess::Library::kUnloaded &&
        (c.Uses(Device::kSimGpu) || c.Uses(Device::kCuda)))
      invocation.arguments.back() = "released";
  }
  // A case may exit before its own threads are joined. An oracle counts the runtime's threads.
  const char* const options = std::getenv("TSAN_OPTIONS");
  invocation.environment["TSAN_OPTIONS"] =
      absl::StrCat("report_thread_leaks=0:", options != nullptr ? options : "");
  return invocation;
}

ChildOutcome RunInChildProcess(const Case& c, std::span<const std::string> flags) {
  const absl::StatusOr<AnonymousFile> file = AnonymousFile::Create(WriteCase(c));
  if (!file.ok()) return {file.status()};
  Invocation invocation = InvocationFor(c, ProgramFolder());
  invocation.arguments.insert(invocation.arguments.end(), flags.begin(), flags.end());
  invocation.arguments.insert(invocation.arguments.end(), {"--here", file->path()});
  const absl::StatusOr<ProcessResult> result = RunReplayProgram(invocation, kChildTimeLimit);
  if (!result.ok()) return {result.status()};
  ChildOutcome outcome{VerdictOf(*result), result->output};
  if (const auto trace = protocol::FindLast<protocol::TraceHash>(result->messages))
    outcome.trace_hash = trace->hash;
  if (const auto seams = protocol::FindLast<protocol::SeamCalls>(result->messages))
    outcome.calls = seams->calls;
  outcome.steps = protocol::FindAll<protocol::StepOutcome>(result->messages);
  outcome.thread_switches = protocol::FindAll<protocol::ThreadSwitched>(result->messages);
  return outcome;
}

}  // namespace temper
