#pragma once

#include <vector>

#include "runtime/tensor/tensor_type.h"

namespace temper {

// The output is the sum of the inputs' products over a space with one axis for each label.
struct EinsumParams {
  Dims space;
  std::vector<Dims> input_strides;
  Dims output_strides;
};

}  // namespace temper
