#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/testing/generator.h"
#include "repro/oracles/run_recorder.h"
#include "runtime/session/inputs.h"
#include "sanitizers/reports/finding.h"

// The oracle for values, which compares a run with the reference kernels.
namespace temper {

struct ReferenceResult {
  std::optional<Finding> finding;
  std::vector<Tensor> values;  // By id. Those after a finding are absent.
};

// Evaluates the original, sorted graph with the reference kernels, node by node. Wherever `record`
// has a value of the optimized run, the check compares the two and continues from the optimized
// value. So rounding errors do not pile up, and the finding names the first node that diverges.
// `outputs` are what the run returned. An error means that the reference kernels refused a node.
absl::StatusOr<ReferenceResult> CheckAgainstReference(const Graph& graph, const TensorMap& inputs,
                                                      const RunRecord& record,
                                                      std::span<const Tensor> outputs,
                                                      const Generators& generators,
                                                      const Environment& environment);

}  // namespace temper
