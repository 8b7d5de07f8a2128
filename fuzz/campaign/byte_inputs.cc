#include "fuzz/campaign/byte_inputs.h"

#include <bit>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include "fuzz/campaign/fuzzer_process.h"
#include "repro/launch/binding_targets.h"
#include "runtime/base/file.h"
#include "sanitizers/reports/report_parser.h"

namespace temper {
namespace {

// Returns whether an input still fails in the same way.
using InputTrial = absl::FunctionRef<absl::StatusOr<bool>(std::string input)>;

// Removes ever shorter ranges of `parts`, which `join` turns into an input.
template <typename Parts>
absl::Status RemoveRanges(Parts& parts, const auto& join, InputTrial fails,
                          const std::function<bool()>& keep_going) {
  for (size_t length = std::bit_floor(parts.size()); length > 0 && keep_going(); length /= 2) {
    for (size_t end = parts.size(); end >= length && keep_going(); end -= length) {
      Parts fewer = parts;
      fewer.erase(fewer.begin() + (end - length), fewer.begin() + end);
      ABSL_ASSIGN_OR_RETURN(const bool failed, fails(join(fewer)));
      if (failed) parts = std::move(fewer);
    }
  }
  return absl::OkStatus();
}

// Removes steps of a binding's target, and then moves those that are left to the main thread.
absl::Status ShrinkBindingSteps(std::string_view input, InputTrial fails,
                                const std::function<bool()>& keep_going) {
  using Lines = std::vector<std::string>;
  const auto join = [](const Lines& lines) { return absl::StrJoin(lines, "\n") + "\n"; };
  Lines lines = absl::StrSplit(input, '\n', absl::SkipWhitespace());
  ABSL_RETURN_IF_ERROR(RemoveRanges(lines, join, fails, keep_going));
  for (size_t index = 0; index < lines.size() && keep_going(); ++index) {
    Lines plainer = lines;
    plainer[index].replace(0, plainer[index].find(' '), "main");
    if (plainer == lines || lines[index].starts_with('#')) continue;
    ABSL_ASSIGN_OR_RETURN(const bool failed, fails(join(plainer)));
    if (failed) lines = std::move(plainer);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<Finding>> ReplayBytes(const FailingInput& failing,
                                                   const Triage& triage, CaseLimits limits) {
  ABSL_ASSIGN_OR_RETURN(Invocation invocation,
                        InvokeFuzzer({failing.sanitizer, failing.isa}, failing.target, limits));
  invocation.arguments.push_back(triage.folder() / "input.bin");
  ABSL_RETURN_IF_ERROR(WriteScratchFile(invocation.arguments.back(), failing.input));
  ABSL_ASSIGN_OR_RETURN(const ProcessResult result,
                        RunProcess(invocation, 2 * limits.time + absl::Seconds(10)));
  std::optional<Finding> finding = FindInLog(result.errors);
  if (!result.status || (finding && finding->kind() == "timeout"))
    return Finding{"hang: fuzz_" + failing.target, finding ? finding->details : ""};
  if (finding || result.status == 0) return finding;
  return absl::UnavailableError(
      absl::StrCat("fuzz_", failing.target, " failed with no report:\n", result.errors));
}

absl::StatusOr<FindingFiles> MinimizeBytes(FailingInput failing, const Triage& triage,
                                           CaseLimits limits, int runs,
                                           const std::function<bool()>& keep_going) {
  // A trial that fails with the same signature replaces `failing`.
  const auto fails = [&](std::string input) -> absl::StatusOr<bool> {
    FailingInput trial = failing;
    trial.input = std::move(input);
    ABSL_ASSIGN_OR_RETURN(const std::optional<Finding> finding, ReplayBytes(trial, triage, limits));
    if (!finding || finding->signature != failing.signature) return false;
    failing = trial;
    failing.details = finding->details;
    return true;
  };
  if (failing.signature.starts_with("hang")) runs = 1;
  std::string bytes = failing.input;
  ABSL_RETURN_IF_ERROR(IsBindingTarget(failing.target)
                           ? ShrinkBindingSteps(bytes, fails, keep_going)
                           : RemoveRanges(bytes, std::identity(), fails, keep_going));
  const bool minimal = keep_going();
  int failures = 0;
  for (int run = 0; run < runs; ++run) {
    ABSL_ASSIGN_OR_RETURN(const bool failed, fails(failing.input));
    failures += failed ? 1 : 0;
  }
  FindingFiles files = FindingFiles::OfBytes(failing);
  files.record.minimal = minimal;
  files.record.runs = runs;
  files.record.failures = failures;
  return files;
}

}  // namespace temper
