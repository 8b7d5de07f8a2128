#pragma once

#include <map>

#include "runtime/train/optimizer.h"

namespace temper {

// One parameter under the optimisers' formulas, element by element and in double.
class ReferenceOptimizer {
 public:
  ReferenceOptimizer(const OptimizerOptions& options, const Tensor& initial);

  // By the sum of `parts` over `divisor`. `step` counts from 1.
  void Update(std::span<const Gradient> parts, int64_t divisor, int64_t step);

  // With `rows`, only those.
  Tensor Value(const std::optional<Dims>& rows) const;

 private:
  struct Element {
    double weight;
    double accumulator;
    double velocity = 0, mean = 0, square = 0, linear = 0;
  };

  void UpdateOne(Element& e, double g, double step) const;
  int64_t FirstOf(int64_t row) const {
    return (row + type_.dim(0)) % type_.dim(0) * type_.Extent(1, type_.rank());
  }

  OptimizerOptions o_;
  TensorType type_;
  std::vector<Element> elements_;
};

}  // namespace temper
