#include "repro/run/standalone/checks.h"
#include "repro/run/standalone/value_checks.h"

namespace temper {
namespace value_checks {
namespace {

// They draw from one series, so another order would change what a stored seed checks.
constexpr std::array kChecks = {CheckDType,      CheckDTypeSet, CheckTensorType, CheckDeclaredType,
                                CheckTensor,     CheckStrings,  CheckSequence,   CheckBudget,
                                CheckAttributes, CheckBuilder,  CheckStatus};

}  // namespace
}  // namespace value_checks

Verdict CheckValues(const ValuesStep& step) {
  TEMPER_RETURN_UNLESS_CLEAN(CheckCgroups(step.seed));
  TEMPER_RETURN_UNLESS_CLEAN(CheckOptimizerSettings(step.seed));
  value_checks::CallChecker checker{
      .random = Random(step.seed),
      .pool = Allocator::Create(nullptr, nullptr, {.bytes = size_t{1} << 20}).value()};
  for (int64_t round = 1; round <= step.count; ++round) {
    for (const auto check : value_checks::kChecks) {
      check(checker);
      if (!checker.wrong_call.empty()) {
        return Finding{absl::StrCat("wrong-call: ", checker.wrong_call),
                       absl::StrCat("in round ", round, ", for ", checker.subject)};
      }
    }
  }
  return std::nullopt;
}

}  // namespace temper
