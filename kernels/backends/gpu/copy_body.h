#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

// Moves the elements of one strided region to another.
struct CopyParams {
  StridedWalk<2> walk;  // The source, then the target.
  int64_t first[2] = {};
};
extern const TypedKernel<CopyParams> kCopyElements;  // NOLINT(readability-identifier-naming)

// Picks along one axis, by the indices in the second input. They are in range, or negative and
// count from the end.
struct PickParams {
  int64_t extent;
  int64_t indices;
  int64_t inner;
};
extern const TypedKernel<PickParams> kPickElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
