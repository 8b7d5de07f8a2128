#pragma once

#include "kernels/common/window_axis.h"
#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernels of Conv, with its bias. One thread sums each output element.
struct ConvBodyParams {
  // The distances between an operand's channels, and between its elements along each axis.
  struct Strides {
    int64_t channel, depth, height, width;
  };

  // Walks the output. It gives the offset of the input's item, the filter, and the position on each
  // axis.
  StridedWalk<5> walk;
  WindowAxis depth, height, width;
  Strides x, w;
  int64_t filter_elements;
  int64_t inputs_per_group;
  Divisor outputs_per_group;
};
// NOLINTBEGIN(readability-identifier-naming)
extern const TypedKernel<ConvBodyParams> kConvolveInFloat;
extern const TypedKernel<ConvBodyParams> kConvolveInDouble;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
