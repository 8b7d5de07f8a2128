#include "repro/launch/child_process.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"

#include "repro/launch/builds.h"
#include "repro/launch/case_needs.h"
#include "repro/launch/process.h"
#include "repro/worker/replay_program.h"
#include "sanitizers/reports/report_parser.h"

namespace temper {
namespace {

constexpr absl::Duration kTimeLimit = absl::Seconds(45);

}  // namespace

Invocation InvocationFor(const Case& c, const std::filesystem::path& folder) {
  const CaseProcess::Library library = c.process.value_or(CaseProcess()).library;
  Invocation invocation{{folder / "temper_replay"}};
  if (library != CaseProcess::Library::kLinked) {
    invocation.arguments = {folder / "temper_host", folder / "temper_replay.so",
                            std::string(CaseProcess::kLibraryNames[static_cast<size_t>(library)])};
    if (library == CaseProcess::Library::kUnloaded &&
        (c.Uses(Device::kSimGpu) || c.Uses(Device::kCuda)))
      invocation.arguments.back() = "released";
  }
  // A case may exit before its own threads are joined. The runtime's threads are counted by an
  // oracle.
  const char* const options = std::getenv("TSAN_OPTIONS");
  invocation.environment["TSAN_OPTIONS"] =
      absl::StrCat("report_thread_leaks=0:", options != nullptr ? options : "");
  return invocation;
}

Verdict VerdictOf(const ProcessResult& result) {
  if (std::optional<Finding> finding = FindInLog(result.errors)) return finding;
  if (result.status == 0) return std::nullopt;
  if (!result.status) return Finding{"hang", "the process was killed at its time limit"};
  std::string_view message = result.errors;
  if (message.starts_with(kIsaLine)) message.remove_prefix(message.find('\n') + 1);
  message = absl::StripAsciiWhitespace(message);
  if (result.status == kExitSkipped) return Skipped(message);
  if (result.status == 2 || result.status == kExitMissedCheck) return Invalid(message);
  if (result.status == 3 || result.status == 127) return absl::UnavailableError(message);
  return Finding{"crash",
                 absl::StrCat("the process ended with status ", *result.status, "\n", message)};
}

ChildOutcome RunInChildProcess(const Case& c, std::span<const std::string> flags) {
  const std::string text = WriteCase(c);
  const int file = memfd_create("case", 0);
  const absl::Cleanup close_file = [file] { close(file); };
  if (write(file, text.data(), text.size()) != std::ssize(text))
    return {absl::UnavailableError("cannot hand the case to a child process")};
  Invocation invocation = InvocationFor(c, ProgramFolder());
  invocation.arguments.insert(invocation.arguments.end(), flags.begin(), flags.end());
  invocation.arguments.insert(invocation.arguments.end(),
                              {"--here", absl::StrCat("/proc/self/fd/", file)});
  const absl::StatusOr<ProcessResult> result = RunProcess(invocation, kTimeLimit);
  if (!result.ok()) return {result.status()};
  return {VerdictOf(*result), result->output};
}

}  // namespace temper
