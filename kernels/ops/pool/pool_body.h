#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

struct PoolBodyParams {
  // As WindowAxis.
  struct Axis {
    int64_t input = 1;
    int64_t output = 1;
    int64_t kernel = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t pad_begin = 0;
    int64_t pad_end = 0;
  };

  Axis depth, height, width;  // No window holds only padding.
  bool count_padding = false;
  bool column_major = false;
};
// NOLINTBEGIN(readability-identifier-naming)
// Its first output gets the maxima and its second their indices. Either may be absent.
extern const TypedKernel<PoolBodyParams> kMaxPoolElements;
extern const TypedKernel<PoolBodyParams> kAveragePoolElements;
// Its fourth input has the row-major indices of the maxima.
extern const TypedKernel<PoolBodyParams> kMaxPoolBackwardElements;
extern const TypedKernel<PoolBodyParams> kAveragePoolBackwardElements;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
