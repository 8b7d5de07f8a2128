#pragma once

#include "kernels/backends/gpu/element_body.h"
#include "kernels/common/window_axis.h"

namespace temper {

// The GPU kernels of MaxPool, AveragePool and their gradients.
struct PoolBodyParams {
  WindowAxis depth, height, width;  // No window may hold only padding.
  bool count_padding = false;
  bool column_major = false;
};
// NOLINTBEGIN(readability-identifier-naming)
// The first output gets the maxima, and the second their indices. Either may be absent.
extern const TypedKernel<PoolBodyParams> kMaxPoolElements;
extern const TypedKernel<PoolBodyParams> kAveragePoolElements;
// The fourth input has the row-major indices of the maxima.
extern const TypedKernel<PoolBodyParams> kMaxPoolBackwardElements;
extern const TypedKernel<PoolBodyParams> kAveragePoolBackwardElements;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
