#pragma once

#include "kernels/backends/cuda/libraries.h"

namespace temper {

// Where a batch of matrices lies in an array. All distances count elements.
struct GemmMatrices {
  static GemmMatrices Dense(int64_t rows, int64_t columns, bool transposed) {
    return {.leading = transposed ? rows : columns,
            .batch_stride = rows * columns,
            .transposed = transposed};
  }

  int64_t first = 0;
  int64_t leading;       // From one row to the next, or with `transposed` from one column.
  int64_t batch_stride;  // Not 0.
  bool transposed;
};

// The products Y = alpha * A[rows, depth] x B[depth, columns] of `count` matrices, on cuBLAS.
struct Gemm {
  // Returns how many terms of a sum one call may take. Declines a sum that is too long even for
  // blocks. A term passes through the roundings of its block, and through one for each later block.
  static absl::StatusOr<int64_t> BlockFor(int64_t depth, const Tuning& tuning);

  // A and B have one type. Y has that type or fp32, and must have fp32 if there are several blocks.
  absl::Status Launch(const CudaLibraries& libraries, const LaunchArgs& args, GpuArray a_array,
                      GpuArray b_array, GpuArray y_array) const;

  int64_t rows, depth, columns;
  int64_t count = 1;
  int64_t block;
  float alpha = 1;
  GemmMatrices a, b, y;  // Y is not transposed.
};

}  // namespace temper
