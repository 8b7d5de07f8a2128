#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/train/optimizer.h"
#include "runtime/train/update_formulas.h"

// The arithmetic of the optimizers, which Trainer and ParameterStore share.
namespace temper {

class Allocator;
class ThreadPool;

// A weight with the optimizer's state for it.
struct Parameter {
  Tensor value;
  std::vector<Tensor> slots;  // In the order of Optimizer::SlotNames, each in the value's type.
};

// Updates weights by the rule that its options choose. It is immutable, and so thread-safe.
class Optimizer {
 public:
  // Refuses options that are out of range, and names the first.
  static absl::StatusOr<Optimizer> Create(const OptimizerOptions& options);

  const OptimizerOptions& options() const { return options_; }
  // The names of the tensors that this kind keeps for each weight. There is at least one.
  std::vector<std::string_view> SlotNames() const;

  // Returns a copy of `value`, which must be float or double, with slots in their initial state.
  absl::StatusOr<Parameter> NewParameter(const Tensor& value, Allocator* allocator) const;

  // Checks that `gradient` fits a weight of the type `parameter`.
  static absl::Status Check(const TensorType& parameter, const Gradient& gradient);

  // Changes `parameter` in place, on the host. `gradient` must have passed Check, and `step` is the
  // number of the training step, from 1. A dense update runs on `pool` if one is given.
  void Update(Parameter& parameter, const Gradient& gradient, int64_t step,
              ThreadPool* pool = nullptr) const;

 private:
  explicit Optimizer(const OptimizerOptions& options) : options_(options) {}

  OptimizerOptions options_;
};

// Returns the formulas for the training step with the number `step`, from 1.
template <typename T>
UpdateFormulas<T> FormulasOf(const OptimizerOptions& options, int64_t step);
// Returns whether the rows that a sparse gradient does not list stay as they are.
bool IsLazy(const OptimizerOptions& options);

// Checks the indices `rows` against the first axis of `parameter`, and returns them with the
// negative ones counted from the end.
absl::StatusOr<std::vector<int64_t>> RowIndices(const TensorType& parameter, const Tensor& rows);

}  // namespace temper
