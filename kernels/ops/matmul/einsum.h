#pragma once

#include <vector>

#include "runtime/tensor/tensor_type.h"

namespace temper {

// The parameters of Einsum. `space` has one axis for each label. At each of its positions, the
// inputs' elements are multiplied and added to one output element. The strides, in elements, locate
// those elements, and are 0 for a label that the operand lacks.
//
// For example, "ij,jk->ik" on shapes [2, 3] and [3, 4] has the space [2, 3, 4], the input strides
// [3, 1, 0] and [0, 4, 1], and the output strides [4, 0, 1].
struct EinsumParams {
  Dims space;
  std::vector<Dims> input_strides;
  Dims output_strides;
};

}  // namespace temper
