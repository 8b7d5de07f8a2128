#pragma once

#include "runtime/tensor/tensor_type.h"

namespace temper {

// The parameters of MaxUnpool.
struct MaxUnpoolParams {
  // The indices are offsets into a tensor of this type, which the window gives. If output_shape is
  // larger, the output is that tensor with zeros at the end of each axis.
  TensorType indexed;
};

}  // namespace temper
