#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernels that copy the elements of one strided region to another.
struct CopyParams {
  StridedWalk<2> walk;  // Array 0 is the source, and array 1 the target.
  int64_t first[2] = {};
};
// NOLINTBEGIN(readability-identifier-naming)
extern const TypedKernel<CopyParams> kCopyElements;
extern const TypedKernel<CopyParams> kCopyQuads;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
