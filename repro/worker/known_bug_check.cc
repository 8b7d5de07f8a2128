#include "repro/worker/known_bug_check.h"

#include <algorithm>
#include <iostream>
#include <string>

#include "absl/strings/strip.h"

#include "repro/launch/binding_targets.h"
#include "repro/launch/builds.h"
#include "repro/launch/case_needs.h"
#include "repro/launch/replay_process.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

bool IsByteInput(const std::filesystem::path& path) { return path.extension() == ".bin"; }

// NAME.TARGET.bin runs in fuzz_TARGET.
std::string ProgramThatRuns(const std::filesystem::path& path) {
  if (!IsByteInput(path)) return "temper_replay";
  return absl::StrCat("fuzz_", absl::StripPrefix(path.stem().extension().string(), "."));
}

Verdict CompareWithList(const KnownBugs& known, const std::filesystem::path& path,
                        std::optional<Finding> finding) {
  const Found found = OwnBuild().Record(finding ? finding->signature : "");
  const auto listed = std::ranges::find_if(known.bugs(), [&](const KnownBug& bug) {
    return bug.case_name == RegressionCaseName(path) && bug.AppliesTo(found);
  });
  if (listed != known.bugs().end() && !finding)
    return Finding{"unexpected-pass",
                   absl::StrCat("the case no longer fails; remove the entry for ", listed->ticket)};
  const KnownBug* const excuse = known.Excuse(found);
  if (excuse == nullptr || (listed != known.bugs().end() && listed->signature != found.signature))
    return finding;
  std::cout << path.string() << " fails as known (" << excuse->ticket << "): " << found.signature
            << "\n";
  return std::nullopt;
}

}  // namespace

Verdict ReplayWithKnownBugs(const KnownBugs& known, const std::filesystem::path& path) {
  const std::string name = ProgramThatRuns(path);
  const std::filesystem::path program = ProgramFolder() / name;
  if (IsBindingTarget(absl::StripPrefix(name, "fuzz_")) && !Exists(program))
    return Skipped(kHowToBuildBindingTargets);
  ABSL_ASSIGN_OR_RETURN(const ProcessResult run,
                        RunReplayProgram({{program, path}}, absl::Hours(1)));
  ABSL_ASSIGN_OR_RETURN(std::optional<Finding> finding, VerdictOf(run));
  Verdict verdict = CompareWithList(known, path, std::move(finding));
  // Unlike temper_replay, a fuzzer does not check the instruction set that its input needs.
  if (IsClean(verdict) && IsByteInput(path)) ABSL_RETURN_IF_ERROR(CheckIsa(IsaOf(path)));
  return verdict;
}

}  // namespace temper
