#pragma once

#include "repro/case/case.h"
#include "runtime/op/registry.h"
#include "sanitizers/reports/finding.h"

namespace temper {

struct GradientResult {
  std::optional<Finding> finding;
  bool confirmed = false;  // With neither, the check was skipped, and the reason was counted.
};

// Compares the graph's gradient in double, on the reference kernels, with central differences along
// a random direction. It takes a random point near the inputs, which `values` has by id, and so
// keeps away from kinks. Literals stay as they are.
GradientResult CheckGradients(const CaseGraph& source, std::span<const Tensor> values,
                              const std::shared_ptr<const Registry>& registry);

// Judges the refusal to differentiate a valid graph. It is a finding unless `refusal` names an
// operator or an output that is not meant to have a gradient.
std::optional<Finding> CheckGradientRefusal(const absl::Status& refusal, const Registry& registry);

}  // namespace temper
