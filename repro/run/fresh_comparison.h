#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "repro/case/case_runtime.h"
#include "runtime/session/eager.h"
#include "runtime/session/session.h"
#include "sanitizers/reports/finding.h"

// What the checks share that compare a session or an Eager that has a history with a new one.
namespace temper {

inline SessionOptions SessionOptionsOf(const CaseRuntime& settings) {
  return {.kernels = settings.kernels, .max_plans = static_cast<size_t>(settings.max_plans)};
}

inline EagerOptions EagerOptionsOf(const CaseRuntime& settings, int opset) {
  EagerOptions options = {.opset = opset, .kernels = settings.kernels};
  // If the case states no capacity, the runtime's tuning decides.
  if (settings.max_operators != CaseRuntime().max_operators)
    options.max_operators = static_cast<size_t>(settings.max_operators);
  return options;
}

// Returns the finding "differs-from-fresh: `what`", unless both have the same bits or the same
// error code. Either may run out of memory alone.
std::optional<Finding> CompareWithFresh(std::string_view what,
                                        const absl::StatusOr<std::vector<Tensor>>& seen,
                                        const absl::StatusOr<std::vector<Tensor>>& fresh);

}  // namespace temper
