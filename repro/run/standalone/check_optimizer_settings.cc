#include <string_view>

#include "absl/strings/str_cat.h"

#include "repro/oracles/reference_optimizer.h"
#include "repro/run/standalone/checks.h"

namespace temper {
namespace {

// Two updates, since a momentum shows only in the second.
double WeightAfterTwoUpdates(const OptimizerOptions& options) {
  const OptimizerElement first = UpdatedElement(options, {1, options.initial_accumulator}, 0.7, 1);
  return UpdatedElement(options, first, 0.3, 2).weight;
}

}  // namespace

Verdict CheckOptimizerSettings(uint64_t seed) {
  // No number is 0, so halving changes each.
  const OptimizerOptions options = {
      .kind = static_cast<OptimizerOptions::Kind>(seed % OptimizerOptions::kKindNames.size()),
      .learning_rate = 0.5,
      .momentum = 0.5,
      .epsilon = 0.01,
      .l1 = 0.01,
      .l2 = 0.1};
  std::string_view wrong;
  const auto compare = [&](std::string_view setting, const OptimizerOptions& changed) {
    const bool matters = WeightAfterTwoUpdates(changed) != WeightAfterTwoUpdates(options);
    if (options.Uses(setting) != matters) wrong = setting;
  };
  for (const auto& [setting, number] : kOptimizerNumbers) {
    OptimizerOptions changed = options;
    changed.*number /= 2;
    compare(setting, changed);
  }
  for (const auto& [setting, flag] : {std::pair("nesterov", &OptimizerOptions::nesterov),
                                      std::pair("centered", &OptimizerOptions::centered)}) {
    OptimizerOptions changed = options;
    changed.*flag = true;
    compare(setting, changed);
  }
  if (wrong.empty()) return std::nullopt;
  return Finding{"wrong-call: OptimizerOptions::Uses",
                 absl::StrCat("for ", options.name(), ", its answer about '", wrong,
                              "' differs from the documented formula")};
}

}  // namespace temper
