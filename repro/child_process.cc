#include "repro/child_process.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"

#include "repro/builds.h"
#include "repro/process.h"

namespace temper {
namespace {

constexpr absl::Duration kTimeLimit = absl::Seconds(45);

Invocation InvocationFor(CaseProcess::Library library) {
  const std::filesystem::path folder = ProgramFolder();
  Invocation invocation{{folder / "temper_replay"}};
  if (library != CaseProcess::Library::kLinked) {
    invocation.arguments = {folder / "temper_host", folder / "temper_replay.so",
                            std::string(CaseProcess::kLibraryNames[static_cast<size_t>(library)])};
  }
  // A case may exit before its own threads are joined. The runtime's threads are counted by an
  // oracle.
  const char* const options = std::getenv("TSAN_OPTIONS");
  invocation.environment["TSAN_OPTIONS"] =
      absl::StrCat("report_thread_leaks=0:", options != nullptr ? options : "");
  return invocation;
}

Verdict Judge(const ProcessResult& result) {
  if (std::optional<Finding> finding = FindInLog(result.errors)) return finding;
  if (result.status == 0) return std::nullopt;
  if (result.status == 2) return Invalid(absl::StripAsciiWhitespace(result.errors));
  if (!result.status)
    return Finding{"hang",
                   absl::StrCat("the process still ran after ", absl::FormatDuration(kTimeLimit))};
  return Finding{
      "crash", absl::StrCat("the process ended with status ", *result.status, "\n", result.errors)};
}

}  // namespace

ChildOutcome RunInChildProcess(const Case& c, bool trace) {
  const std::string text = WriteCase(c);
  const int file = memfd_create("case", 0);
  const absl::Cleanup close_file = [file] { close(file); };
  if (write(file, text.data(), text.size()) != std::ssize(text))
    return {absl::UnavailableError("cannot hand the case to a child process")};
  Invocation invocation = InvocationFor(c.process->library);
  if (trace) invocation.arguments.emplace_back("--trace");
  invocation.arguments.insert(invocation.arguments.end(),
                              {"--here", absl::StrCat("/proc/self/fd/", file)});
  const absl::StatusOr<ProcessResult> result = RunProcess(invocation, kTimeLimit);
  if (!result.ok()) return {result.status()};
  return {Judge(*result), result->output};
}

}  // namespace temper
