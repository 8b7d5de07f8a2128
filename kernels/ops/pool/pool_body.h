#pragma once

#include "kernels/common/window_axis.h"
#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernels of MaxPool, AveragePool and their gradients. Indices and gradients need the
// plain layout.
struct PoolBodyParams {
  WindowAxis depth, height, width;  // No window may hold only padding.
  // Walks the output. It gives the offset of the input's plane, and the position on each axis.
  StridedWalk<4> walk;
  int64_t pixel_stride;  // The distance between the elements of an input's plane.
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
