#include "fuzz/campaign/replay_needs.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

#include "kernels/builtin.h"
#include "repro/launch/case_needs.h"

namespace temper {
namespace {

// Finds a project's kernels in a run log of release 0.1.0. Temper's own kernels differ between
// releases, so one is recognized by its name alone, such as "onednn", whatever its operator.
class OldLogReader {
 public:
  OldLogReader() {
    const std::shared_ptr<const Registry> builtin = BuiltinRegistry();
    for (const std::string_view op : builtin->OpNames()) {
      for (const KernelDef& kernel : builtin->KernelsFor(op)) builtin_names_.insert(kernel.name);
    }
  }

  std::vector<std::string> CustomKernelsOf(const RunLog& log) const {
    std::vector<std::string> kernels;
    if (!log.device.empty()) return kernels;  // A later release wrote the log.
    for (const auto& [name, count] : CountersUnder(kLaunchesPrefix, TotalCounters(log.fuzzers))) {
      const std::pair<std::string_view, std::string_view> parts =
          absl::StrSplit(name, absl::MaxSplits('/', 1));
      const auto [op, kernel] = parts;
      const bool is_custom_op =
          absl::StrContains(op, '.') && !IsInternalOp(op) && !IsForTraining(op);
      if (is_custom_op || !builtin_names_.contains(kernel)) kernels.push_back(name);
    }
    return kernels;
  }

 private:
  // The registry of a build without NVIDIA's toolkit has no cudnn or cublas kernels.
  std::set<std::string_view> builtin_names_ = {kSubgraphKernel, "cudnn", "cublas"};
};

}  // namespace

absl::Status CheckCanReplay(const Case& c, const Found& found, std::span<const std::string> kernels,
                            std::string_view program, bool allows_cuda) {
  CaseNeeds needs(c);
  needs.Add(found, kernels);
  ABSL_RETURN_IF_ERROR(needs.CheckMet({InstructionSets(), allows_cuda}));
  return Build{found.sanitizer, found.isa}.Invoke(program).status();
}

void AddKernelsFromLogs(std::span<const RunLog> logs, std::span<FindingRecord> records) {
  const OldLogReader reader;
  for (const RunLog& log : logs) {
    if (log.findings.empty()) continue;
    const std::vector<std::string> missing = MissingKernels(reader.CustomKernelsOf(log));
    for (FindingRecord& record : records) {
      if (record.kernels.empty() && log.findings.contains(record.id)) record.kernels = missing;
    }
  }
}

bool BelongsToAnotherProject(std::span<const RunLog> logs) {
  const OldLogReader reader;
  return OwnCustomKernels().empty() && std::ranges::any_of(logs, [&](const RunLog& log) {
           return !KernelsIn(log.libraries).empty() || !reader.CustomKernelsOf(log).empty();
         });
}

}  // namespace temper
