#pragma once

#include <cstdint>

#include "runtime/tensor/tensor_type.h"

namespace temper {

// The parameters of MatMul and Gemm, which compute alpha * A[batch, rows, depth] x B[batch, depth,
// columns] + beta * C.
struct MatMulParams {
  // If B is a single matrix, returns the same product with A's batch merged into its rows.
  // Otherwise returns a copy.
  MatMulParams WithBatchInRows() const;

  // The output's batch shape, and the batch shapes of A and B at the same rank.
  Dims batch, a_batch, b_batch;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  double beta = 0;  // This is 0 if there is no C.
};

}  // namespace temper
