#pragma once

#include <cstdint>

#include "runtime/tensor/tensor_type.h"

namespace temper {

// Of the operators that normalise each row of their input by that row's own moments, and then scale
// and shift each element.
struct MomentsParams {
  int64_t row_length;
  double epsilon;
  bool centres;      // RMSNormalization takes no mean out.
  Dims scale, bias;  // Their shapes, as they broadcast to the input.
};

}  // namespace temper
