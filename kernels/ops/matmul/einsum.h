#pragma once

#include <cstdint>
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

// A set of axes of the space, with one bit for each. There are at most 52 letters, and 12 axes in
// an ellipsis.
using EinsumAxes = uint64_t;
inline constexpr EinsumAxes kAllEinsumAxes = ~EinsumAxes{0};

// Returns the axes that an operand with these strides has.
EinsumAxes AxesWithStride(const Dims& strides);

// Returns the product of the extents of `axes`, in which 0 counts as 1. It may exceed any integer.
double CountPositions(const EinsumParams& p, EinsumAxes axes = kAllEinsumAxes);

// Returns for each input the axes that the output or another input has too. An input can be summed
// over its other axes before it is multiplied.
std::vector<EinsumAxes> SharedAxesOfInputs(const EinsumParams& p);

// One product of two operands in a list. To take it, swap operand `last` with the list's last one,
// then `second_last` with the one before that, and replace those two by their product.
struct EinsumPair {
  size_t last, second_last;
  EinsumAxes axes;  // Those of either operand.
  EinsumAxes kept;  // Those of the product.
};

// Returns the products that reduce `operands` to one. Each takes the pair that needs the fewest
// multiplications, and an outer product is the last resort.
std::vector<EinsumPair> OrderPairs(const EinsumParams& p, std::vector<EinsumAxes> operands);

}  // namespace temper
