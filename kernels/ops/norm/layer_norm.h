#pragma once

#include <cstdint>

#include "runtime/tensor/tensor_type.h"

namespace temper {

// The parameters of the operators in layer_norm.cc. They normalize each row, a run of `row_length`
// contiguous elements, by its own mean and variance, and then scale and shift each element.
struct LayerNormParams {
  int64_t row_length;
  double epsilon;
  bool centers;      // Whether the mean is subtracted, which RMSNormalization does not do.
  Dims scale, bias;  // The shapes with which the scale and the bias broadcast to the input.
};

}  // namespace temper
