#pragma once

#include <map>

#include "runtime/train/optimizer.h"

namespace temper {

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
  struct Element {
    double weight;
    double accumulator;
    double velocity = 0, mean = 0, square = 0, linear = 0;
  };

  void UpdateOne(Element& e, double g, double step) const;
  // Returns the index of the row's first element. A negative row counts from the end.
  int64_t FirstOf(int64_t row) const {
    return (row + type_.dim(0)) % type_.dim(0) * type_.Extent(1, type_.rank());
  }

  OptimizerOptions options_;
  TensorType type_;
  std::vector<Element> elements_;
};

}  // namespace temper
