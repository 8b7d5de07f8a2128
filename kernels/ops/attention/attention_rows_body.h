#pragma once

#include "kernels/ops/attention/attention.h"
#include "runtime/gpu/element_body.h"

namespace temper {

inline constexpr int kMaxGpuMasks = 3;  // Fixed: as many as the fusion takes.

// The GPU kernels of temper.Attention. A team takes each query of each head, which is a row. The
// inputs are the operator's, and the second output has `row_floats` floats for each row.
struct AttentionBodyParams {
  // The arrays of `rows`.
  enum Array : uint8_t { kQ, kK, kV, kY, kFirstMask, kArrays = kFirstMask + kMaxGpuMasks };

  StridedWalk<kArrays> rows;  // Locates a row's first element in each operand.
  int64_t first_row = 0;      // The row of the launch's index 0.
  int64_t row_floats;         // First the row's scores, and then the partial sums of its output.
  int64_t keys, depth;
  Divisor width;
  int64_t slices;  // The parts into which the keys are divided for the output's sums.
  AttentionParams::Matrices q, k, v, y;
  AttentionParams::Mask masks[kMaxGpuMasks];
  int mask_count;
  float query_scale, scale;
  bool zeroes_nan;
};

// NOLINTBEGIN(readability-identifier-naming)
// Does all the work, and writes the operator's output.
extern const TypedKernel<AttentionBodyParams> kAttendRows;
// Finds the products of queries and keys in the second output, and writes their weights to the
// first, which may be the same array. It reads only the masks.
extern const TypedKernel<AttentionBodyParams> kWeighScores;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
