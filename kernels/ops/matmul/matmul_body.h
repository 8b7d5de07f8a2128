#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernel for alpha * A x B + beta * C. A team sums each output element in double.
// Without B, it sums the elements of A.
struct MatMulBodyParams {
  // Walks the output's batch, rows and columns, and locates C and the first terms of A and B.
  StridedWalk<3> walk;
  StridedWalk<2> terms;  // Locates the further terms of A and B from there.
  int64_t depth;
  double alpha;
  double beta;  // If this is 0, C is not read.
};
extern const TypedKernel<MatMulBodyParams>
    kMatMulElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
