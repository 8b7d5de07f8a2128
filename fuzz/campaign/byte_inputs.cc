#include "fuzz/campaign/byte_inputs.h"

#include <bit>

#include "fuzz/campaign/fuzzer_process.h"
#include "runtime/base/file.h"
#include "sanitizers/reports/report_parser.h"

namespace temper {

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
  const auto fails = [&](const FailingInput& trial) -> absl::StatusOr<bool> {
    ABSL_ASSIGN_OR_RETURN(const std::optional<Finding> finding, ReplayBytes(trial, triage, limits));
    if (!finding || finding->signature != failing.signature) return false;
    failing = trial;
    failing.details = finding->details;
    return true;
  };
  if (failing.signature.starts_with("hang")) runs = 1;
  for (size_t length = std::bit_floor(failing.input.size()); length > 0 && keep_going();
       length /= 2) {
    for (size_t end = failing.input.size(); end >= length && keep_going(); end -= length) {
      FailingInput trial = failing;
      trial.input.erase(end - length, length);
      ABSL_RETURN_IF_ERROR(fails(trial).status());
    }
  }
  const bool minimal = keep_going();
  int failures = 0;
  for (int run = 0; run < runs; ++run) {
    ABSL_ASSIGN_OR_RETURN(const bool failed, fails(FailingInput(failing)));
    failures += failed ? 1 : 0;
  }
  FindingFiles files = FindingFiles::OfBytes(failing);
  files.record.minimal = minimal;
  files.record.runs = runs;
  files.record.failures = failures;
  return files;
}

}  // namespace temper
