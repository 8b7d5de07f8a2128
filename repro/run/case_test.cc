#include "repro/run/case_test.h"

#include "repro/launch/builds.h"
#include "repro/launch/case_needs.h"
#include "repro/run/case_replayer.h"

namespace temper {
namespace {

Verdict VerdictOfCaseText(std::string_view case_text) {
  ABSL_ASSIGN_OR_RETURN(const Case c, ParseCase(case_text));
  const Found found = c.found.value_or(Found());
  PreferIsa(found.isa);
  Verdict verdict = CaseReplayer(ReplaySettings()).Replay(c);
  if (IsClean(verdict) && found.sanitizer == "tsan" && OwnBuildName() != "tsan")
    return Skipped("it was found under TSan");
  return verdict;
}

}  // namespace

CaseTestResult RunCaseTest(std::string_view case_text) {
  const Verdict verdict = VerdictOfCaseText(case_text);
  if (IsClean(verdict)) return {.passed = true};
  if (!verdict.ok())
    return {.skipped = IsSkipped(verdict.status()),
            .message = std::string(verdict.status().message())};
  Print(**verdict);
  return {.message = (*verdict)->signature};
}

}  // namespace temper
