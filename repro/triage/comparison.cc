#include "repro/triage/comparison.h"

#include <map>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "repro/launch/case_needs.h"
#include "repro/launch/child_process.h"
#include "repro/oracles/test_data.h"
#include "repro/worker/replay_program.h"
#include "runtime/base/file.h"
#include "runtime/onnx/tensor_file.h"

namespace temper {
namespace {

struct Result {
  std::filesystem::path file;
  std::string kernel;
};

struct Observation {
  using Key = std::pair<std::string, int>;  // A value, and which run made it.

  std::string outcome = "clean";
  std::vector<Key> order;
  std::map<Key, Result> results;
};

absl::StatusOr<Observation> Observe(CaseServer& server, const std::filesystem::path& path,
                                    const std::filesystem::path& folder) {
  ABSL_ASSIGN_OR_RETURN(const ProcessResult run,
                        server.Run({path, "--schedules", "2", "--results", folder}, {}));
  const Verdict verdict = VerdictOf(run);
  if (IsSkipped(verdict.status()))
    return Skipped(absl::StripPrefix(verdict.status().message(), path.string() + ": skipped: "));
  if (absl::IsUnavailable(verdict.status())) return verdict.status();
  Observation seen;
  if (!verdict.ok() && run.status == kExitMissedCheck) seen.outcome = "missed a check";
  if (!verdict.ok() && run.status != kExitMissedCheck)
    seen.outcome =
        absl::StrCat("refused", absl::StripPrefix(verdict.status().message(), path.string()));
  if (verdict.ok() && verdict->has_value()) seen.outcome = (*verdict)->signature;
  std::map<std::string, int> runs;
  for (std::string_view line : absl::StrSplit(run.output, '\n')) {
    if (!absl::ConsumePrefix(&line, kResultLine)) continue;
    const std::vector<std::string> fields = absl::StrSplit(line, '\t');
    if (fields.size() == 3)
      seen.results[seen.order.emplace_back(fields[1], runs[fields[1]]++)] = {folder / fields[0],
                                                                             fields[2]};
  }
  return seen;
}

}  // namespace

// A server has chosen its instruction set before it sees a case.
CaseServer& Comparison::ServerFor(Build build, const Case& c) {
  if (c.found) build.isa = c.found->isa;
  return servers_.try_emplace(build, build).first->second;
}

absl::StatusOr<CaseChanges> Comparison::Run(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  // A copy, whose name suits the servers and whose files stand beside it.
  ABSL_ASSIGN_OR_RETURN(const Case c, LoadCase(path));
  ABSL_RETURN_IF_ERROR(WriteScratchFile(folder / "case.toml", WriteCase(c)));
  ABSL_ASSIGN_OR_RETURN(const Observation before,
                        Observe(ServerFor(before_, c), folder / "case.toml", folder / "before"));
  ABSL_ASSIGN_OR_RETURN(const Observation after,
                        Observe(ServerFor(after_, c), folder / "case.toml", folder / "after"));
  CaseChanges changes{before.outcome, after.outcome};
  const bool both_ended = before.outcome == "clean" && after.outcome == "clean";
  for (const Observation::Key& key : before.order) {
    const Result& old = before.results.at(key);
    const auto fresh = after.results.find(key);
    if (fresh == after.results.end()) {
      if (both_ended) changes.kernels.push_back({key.first, old.kernel, "none"});
      continue;
    }
    if (old.kernel != fresh->second.kernel)
      changes.kernels.push_back({key.first, old.kernel, fresh->second.kernel});
    if (!changes.value.empty()) continue;
    ABSL_ASSIGN_OR_RETURN(const Tensor expected, ReadTensorFile(old.file));
    ABSL_ASSIGN_OR_RETURN(const Tensor actual, ReadTensorFile(fresh->second.file));
    if (expected != actual)
      changes.value = absl::StrCat(
          "'", key.first, "' (", fresh->second.kernel, "): ",
          FindDifference(expected, actual, {0, 0}).value_or("the sign of a zero or a NaN differs"));
  }
  for (const Observation::Key& key : after.order) {
    if (both_ended && !before.results.contains(key))
      changes.kernels.push_back({key.first, "none", after.results.at(key).kernel});
  }
  return changes;
}

}  // namespace temper
