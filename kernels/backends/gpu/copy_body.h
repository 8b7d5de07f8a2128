#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

// A GPU kernel that copies the elements of one strided region to another.
struct CopyParams {
  StridedWalk<2> walk;  // Array 0 is the source, and array 1 the target.
  int64_t first[2] = {};
};
extern const TypedKernel<CopyParams> kCopyElements;  // NOLINT(readability-identifier-naming)

// A GPU kernel that gathers along one axis, by the indices in its second input. They must be in
// range, and negative ones count from the end.
struct PickParams {
  int64_t extent;
  int64_t indices;
  int64_t inner;
};
extern const TypedKernel<PickParams> kPickElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
