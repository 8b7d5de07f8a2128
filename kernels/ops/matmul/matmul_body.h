#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

// The GPU kernel for alpha * A x B + beta * C. Each output element is summed in double.
struct MatMulBodyParams {
  // Walks the output's batch, rows and columns, and locates C and the first terms of A and B.
  StridedWalk<3> walk;
  int64_t depth;
  int64_t a_step;  // These two are the distances from one term of the sum to the next.
  int64_t b_step;
  double alpha;
  double beta;  // If this is 0, C is not read.
};
extern const TypedKernel<MatMulBodyParams>
    kMatMulElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
