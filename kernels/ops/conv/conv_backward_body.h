#pragma once

#include "kernels/common/window_axis.h"
#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernel for the gradient of a convolution's weights. A team sums each element in double.
struct ConvBackwardBodyParams {
  WindowAxis depth, height, width;
  Divisor depths, heights, widths;  // The sizes of the convolution's output.
  int64_t batch;
  int64_t groups;
  int64_t inputs_per_group;
  int64_t outputs_per_group;
};
extern const TypedKernel<ConvBackwardBodyParams>
    kConvBackwardElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
