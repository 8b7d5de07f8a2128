#include "fuzz/campaign/replay_needs.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include "kernels/builtin.h"

namespace temper {
namespace {

// Tells a project's kernels from Temper's, of which another release may have more or fewer.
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
    if (!log.device.empty()) return kernels;
    for (const auto& [name, count] : CountersUnder(kLaunchesPrefix, TotalCounters(log.lanes))) {
      const std::pair<std::string_view, std::string_view> parts =
          absl::StrSplit(name, absl::MaxSplits('/', 1));
      const auto [op, kernel] = parts;
      const bool is_custom_op = absl::StrContains(op, '.') && !IsInserted(op) && !IsForTraining(op);
      if (is_custom_op || !builtin_names_.contains(kernel)) kernels.push_back(name);
    }
    return kernels;
  }

 private:
  // A build without NVIDIA's toolkit lacks the last two.
  std::set<std::string_view> builtin_names_ = {kSubgraphKernel, "cudnn", "cublas"};
};

bool HasCudnnKernels() {
  const std::shared_ptr<const Registry> builtin = BuiltinRegistry();
  return std::ranges::count(builtin->KernelsFor("Conv"), "cudnn", &KernelDef::name) > 0;
}

}  // namespace

absl::Status ReplayNeeds::CheckMet(bool allows_cuda) const {
  if (const std::vector<std::string> missing = MissingKernels(kernels); !missing.empty())
    return absl::UnavailableError(absl::StrCat("it was found with ", absl::StrJoin(missing, ", "),
                                               ", which this build lacks"));
  if (cuda && !allows_cuda)
    return absl::UnavailableError("it needs a real GPU; use --device cuda where there is one");
  const bool needs_toolkit = absl::StrContainsIgnoreCase(signature, "cudnn") ||
                             absl::StrContainsIgnoreCase(signature, "cublas");
  if (needs_toolkit && !HasCudnnKernels())
    return absl::UnavailableError("it needs cuDNN and cuBLAS, and this build has no CUDA back end");
  if (!build.isa.empty() && std::ranges::count(InstructionSets(), build.isa) == 0)
    return absl::UnavailableError("it needs the instruction set " + build.isa);
  return build.Invoke(program).status();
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
