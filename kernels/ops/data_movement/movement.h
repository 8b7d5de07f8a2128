#pragma once

#include <cstdint>

#include "runtime/tensor/tensor_type.h"

// Operators that rearrange elements without looking at them.
namespace temper {

// Of Concat, Split and Gather.
struct AxisParams {
  int axis;
};

// Of Slice and Transpose: where each output element lies in the input, in elements.
struct StridedParams {
  int64_t first;
  Dims strides;
};

}  // namespace temper
