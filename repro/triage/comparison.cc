#include "repro/triage/comparison.h"

#include <map>

#include "repro/launch/older_builds.h"
#include "repro/launch/protocol.h"
#include "repro/launch/replay_process.h"
#include "repro/launch/temporary_folder.h"
#include "repro/oracles/test_data.h"
#include "runtime/base/file.h"
#include "runtime/onnx/tensor_file.h"

namespace temper {
namespace {

constexpr std::string_view kCleanOutcome = "clean";

// What one build did with a case.
struct Observation {
  using Key = std::pair<std::string, int>;  // A value's name, and which run of its graph made it.
  struct Result {
    std::filesystem::path file;
    std::string kernel;
  };

  std::string outcome;
  std::vector<Key> order;  // In which the values were computed.
  std::map<Key, Result> results;
};

std::string OutcomeText(const Verdict& verdict) {
  if (IsMissedCheck(verdict.status())) return "missed a check";
  if (!verdict.ok()) return absl::StrCat("refused: ", verdict.status().message());
  return verdict->has_value() ? (*verdict)->signature : std::string(kCleanOutcome);
}

// Runs the case, and saves what its kernels compute in `folder`.
absl::StatusOr<Observation> Observe(ReplayClient& client, const Case& c,
                                    const std::filesystem::path& folder) {
  // The server gets a copy, since the case's own name may hold a tab or a newline.
  const std::string path = folder.string() + ".toml";
  const auto replay = [&](const std::string& text) -> absl::StatusOr<ProcessResult> {
    ABSL_RETURN_IF_ERROR(WriteScratchFile(path, text));
    return client.Run({path, "--schedules", "2", "--results", folder}, {});
  };
  ABSL_ASSIGN_OR_RETURN(ProcessResult run, replay(WriteCase(c)));
  const bool in_format_1 = IsUnreadableCase(VerdictOf(run).status());
  if (in_format_1) {
    ABSL_ASSIGN_OR_RETURN(run, replay(WriteCaseInFormat1(c)));
  }
  const Verdict verdict = VerdictOf(run);
  if (IsUnreadableCase(verdict.status()))
    return Skipped(absl::StrCat("one build cannot read it: ", verdict.status().message()));
  if (in_format_1 && c.expect == Expectation::kEither && !verdict.ok() &&
      run.status == kExitBadCase)
    return Skipped("one build refuses its graph, and cannot be told that the case allows this");
  if (absl::IsUnavailable(verdict.status())) return verdict.status();
  Observation seen{.outcome = OutcomeText(verdict)};
  std::map<std::string, int> runs;
  for (const auto& [file, value, kernel] : protocol::FindAll<protocol::KernelResult>(run.messages))
    seen.results[seen.order.emplace_back(value, runs[value]++)] = {folder / file, kernel};
  return seen;
}

}  // namespace

// A server chooses its instruction set before it sees a case, so each set needs its own.
ReplayClient& Comparison::ClientFor(Build build, const Case& c) {
  if (c.found) build.isa = c.found->isa;
  return clients_.try_emplace(build, build).first->second;
}

absl::StatusOr<CaseChanges> Comparison::Run(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  ABSL_ASSIGN_OR_RETURN(const Case c, LoadCase(path));
  ABSL_ASSIGN_OR_RETURN(const Observation before,
                        Observe(ClientFor(before_, c), c, folder / "before"));
  ABSL_ASSIGN_OR_RETURN(const Observation after,
                        Observe(ClientFor(after_, c), c, folder / "after"));
  CaseChanges changes{before.outcome, after.outcome};
  const bool both_clean = before.outcome == kCleanOutcome && after.outcome == kCleanOutcome;
  for (const Observation::Key& key : before.order) {
    const Observation::Result& old = before.results.at(key);
    const auto fresh = after.results.find(key);
    if (fresh == after.results.end()) {
      if (both_clean) changes.kernels.push_back({key.first, old.kernel, "none"});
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
    if (both_clean && !before.results.contains(key))
      changes.kernels.push_back({key.first, "none", after.results.at(key).kernel});
  }
  return changes;
}

}  // namespace temper
