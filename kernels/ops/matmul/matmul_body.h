#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

// alpha * A x B + beta * C, with each output summed in double.
struct MatMulBodyParams {
  // Over the output's batch, rows and columns. For A and B it finds the first term of the sum.
  StridedWalk<3> walk;
  int64_t depth;
  int64_t a_step;  // From one term to the next.
  int64_t b_step;
  double alpha;
  double beta;  // With 0, C is not read.
};
extern const TypedKernel<MatMulBodyParams>
    kMatMulElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
