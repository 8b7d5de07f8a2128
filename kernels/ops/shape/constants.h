#pragma once

#include "runtime/tensor/tensor.h"

// The parameters of Constant, ConstantOfShape, Shape and Size.
namespace temper {

struct ConstantParams {
  Tensor pattern;  // The whole output, or one element that the output repeats.
};

}  // namespace temper
