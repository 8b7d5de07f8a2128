#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/testing/generator.h"
#include "repro/oracles/run_recorder.h"
#include "runtime/session/inputs.h"
#include "sanitizers/reports/finding.h"

namespace temper {

struct ReferenceResult {
  std::optional<Finding> finding;
  std::vector<Tensor> values;  // By id, as far as the walk came.
};

// Walks the original, sorted graph with the reference kernels. Wherever the optimised run also
// produced a value it compares the two and goes on from the optimised one, so rounding does not
// pile up and the first node that diverges is the one named. `outputs` are what the run returned.
absl::StatusOr<ReferenceResult> CheckAgainstReference(const Graph& graph, const TensorMap& inputs,
                                                      const RunRecord& record,
                                                      std::span<const Tensor> outputs,
                                                      const Generators& generators,
                                                      const Environment& environment);

}  // namespace temper
