#include "repro/replay.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

#include "repro/builds.h"
#include "repro/case/case.h"
#include "repro/process.h"

namespace temper {
namespace {

constexpr absl::Duration kTimeLimit = absl::Minutes(5);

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

}  // namespace

absl::StatusOr<ReplayResult> Replay(const std::filesystem::path& path, std::string sanitizer,
                                    int runs) {
  ABSL_ASSIGN_OR_RETURN(const Case c, LoadCase(path));
  const Found found = c.found.value_or(Found());
  if (sanitizer.empty()) sanitizer = found.sanitizer.empty() ? "asan" : found.sanitizer;
  if (std::ranges::count(kSanitizers, sanitizer) == 0)
    return Invalid(path.string(), ": found.sanitizer is '", sanitizer, "'; expected asan or tsan");
  ABSL_ASSIGN_OR_RETURN(const std::filesystem::path program,
                        FindProgram(sanitizer, "temper_replay"));
  Invocation invocation{{program, path}};
  if (!found.isa.empty()) invocation.environment["ONEDNN_MAX_CPU_ISA"] = found.isa;

  ReplayResult result{sanitizer};
  for (int run = 0; run < runs; ++run) {
    ABSL_ASSIGN_OR_RETURN(const ProcessResult process, RunProcess(invocation, kTimeLimit));
    std::optional<Finding> finding =
        process.status ? FindInLog(process.errors)
                       : Finding{"timeout", absl::StrCat("still running after ",
                                                         absl::FormatDuration(kTimeLimit))};
    if (process.status == 2)
      return Invalid(
          absl::StripAsciiWhitespace(process.errors.substr(process.errors.find('\n') + 1)));
    if (!finding && process.status != 0)
      return absl::UnavailableError(absl::StrCat(program.string(), " ended with status ",
                                                 *process.status, ":\n", process.errors));
    result.cannot_reproduce = Difference(found, sanitizer, process.errors);
    if (!finding) continue;
    if (++result.failures == 1) result.first = std::move(finding);
  }
  if (result.failures > 0) result.cannot_reproduce.clear();
  return result;
}

}  // namespace temper
