#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "runtime/train/optimizer.h"

namespace temper {

// One element of a weight, with the slots of every kind of optimizer.
struct OptimizerElement {
  double weight = 0;
  double accumulator = 0;
  double velocity = 0, mean = 0, square = 0, linear = 0;
};

struct OptimizerSlot {
  std::string_view name;
  double OptimizerElement::* member;
};
// Returns the slots that docs/training.md lists for the optimizer.
std::vector<OptimizerSlot> DocumentedSlots(const OptimizerOptions& options);

// Whether the optimizer leaves alone the rows that a sparse gradient does not list.
bool SkipsUnlistedRows(const OptimizerOptions& options);

// Returns `e` after training step `step` with the gradient `g`. RMSProp and FTRL subtract numbers
// that may be nearly equal. The first of those is made larger by the share `rounding`.
OptimizerElement UpdatedElement(const OptimizerOptions& options, OptimizerElement e, double g,
                                int64_t step, double rounding = 0);

// The oracle for optimizers. It updates one parameter by the textbook formulas, element by element
// and in double.
class ReferenceOptimizer {
 public:
  ReferenceOptimizer(const OptimizerOptions& options, const Tensor& initial);

  // Applies the gradient that is the sum of `parts` divided by `divisor`. `step` is the number of
  // the training step, from 1.
  void Update(std::span<const Gradient> parts, int64_t divisor, int64_t step);

  // Returns the parameter, or only the given rows of it.
  Tensor Value(const std::optional<Dims>& rows) const;

 private:
  // Returns the index of the row's first element. A negative row counts from the end.
  int64_t FirstOf(int64_t row) const {
    return (row + type_.dim(0)) % type_.dim(0) * type_.Extent(1, type_.rank());
  }

  OptimizerOptions options_;
  TensorType type_;
  std::vector<OptimizerElement> elements_;
};

}  // namespace temper
