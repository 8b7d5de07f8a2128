#pragma once

#include <optional>
#include <span>

#include "repro/case/case.h"
#include "runtime/session/inputs.h"
#include "sanitizers/reports/finding.h"

namespace temper {

// Makes the tensors that a case describes.
class CaseData {
 public:
  // `results` holds the results that a tensor's `from` may name. Both arguments must outlive this.
  CaseData(const Case& c, const ByName<TensorMap>& results) : case_(c), results_(results) {}

  // Returns the graph with its constant inputs turned into weights.
  absl::StatusOr<Graph> WithWeights(const CaseGraph& source) const;
  // The same, and differentiated if the case asks for that.
  absl::StatusOr<Graph> ForSession(const CaseGraph& source, const Registry& registry) const;
  // Returns the inputs of `source` that are not weights, as changed by the step's `seed`, `inputs`
  // and `omit`. An input that comes `from` a result is that very tensor, and not a copy.
  absl::StatusOr<TensorMap> Inputs(const Step& step, const CaseGraph& source) const;
  // Returns the tensors of the step's `expect`.
  absl::StatusOr<TensorMap> Expected(const Step& step) const;

 private:
  absl::StatusOr<Tensor> Make(const CaseTensor& tensor, int64_t seed) const;

  const Case& case_;
  const ByName<TensorMap>& results_;
};

// Returns deep copies on the heap, which keep nothing of a runtime alive.
TensorMap Snapshot(const TensorMap& tensors);
// Gives each tensor the name of the port at its position.
TensorMap ByPort(std::span<const Port> ports, std::span<const Tensor> tensors);

// Compares `outputs` with the tensors that a case states, to about six digits.
std::optional<Finding> CheckExpected(const TensorMap& expected, const TensorMap& outputs);
// Returns a finding unless `status` is an error whose message contains `stated`.
std::optional<Finding> CompareWithStatedError(std::string_view stated, const absl::Status& status);

}  // namespace temper
