#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

// The gradient of a convolution's weights, each summed in double.
struct ConvBackwardBodyParams {
  // As WindowAxis.
  struct Axis {
    int64_t input;
    int64_t output;
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t pad_begin;
  };

  Axis depth, height, width;
  int64_t batch;
  int64_t groups;
  int64_t inputs_per_group;
  int64_t outputs_per_group;
};
extern const TypedKernel<ConvBackwardBodyParams>
    kConvBackwardElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
