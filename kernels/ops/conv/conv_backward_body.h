#pragma once

#include "kernels/backends/gpu/element_body.h"
#include "kernels/common/window_axis.h"

namespace temper {

// The GPU kernel for the gradient of a convolution's weights. Each element is summed in double.
struct ConvBackwardBodyParams {
  WindowAxis depth, height, width;
  int64_t batch;
  int64_t groups;
  int64_t inputs_per_group;
  int64_t outputs_per_group;
};
extern const TypedKernel<ConvBackwardBodyParams>
    kConvBackwardElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
