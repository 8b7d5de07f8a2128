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
  // `results` holds those that `from` may name, and must outlive this.
  CaseData(const Case& c, const ByName<TensorMap>& results) : case_(c), results_(results) {}

  // The graph with its constant inputs turned into weights.
  absl::StatusOr<Graph> WithWeights(const CaseGraph& source) const;

  // That, as a session compiles it.
  absl::StatusOr<Graph> ForSession(const CaseGraph& source, const Registry& registry) const;
  // For the inputs that are not weights. An input `from` a result is that very tensor.
  absl::StatusOr<TensorMap> Inputs(const Step& step, const CaseGraph& source) const;
  // What `expect` states, by output.
  absl::StatusOr<TensorMap> Expected(const Step& step) const;

 private:
  absl::StatusOr<Tensor> Make(const CaseTensor& tensor, int64_t seed) const;

  const Case& case_;
  const ByName<TensorMap>& results_;
};

// Copies of the elements, on the heap.
TensorMap Snapshot(const TensorMap& tensors);
TensorMap ByPort(std::span<const Port> ports, std::span<const Tensor> tensors);

std::optional<Finding> CheckExpected(const TensorMap& expected, const TensorMap& outputs);
// For a step that states an error.
std::optional<Finding> CheckStatedError(std::string_view stated, const absl::Status& status);

}  // namespace temper
