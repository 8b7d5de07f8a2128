#pragma once

#include "kernels/backends/gpu/element_body.h"
#include "kernels/ops/norm/batch_norm.h"

namespace temper {

// Softmax finds the statistics of each piece of a row, merges them into the row's, and then
// computes each element. The statistics are two doubles: a shift that no term exceeds, and the sum
// of exp(term - shift).
struct SoftmaxBodyParams {
  static constexpr int64_t kPieceTerms = 256;

  int64_t extent;
  int64_t inner;
  int64_t pieces;  // Of one row.
};

// NOLINTBEGIN(readability-identifier-naming)
extern const TypedKernel<BatchNormParams> kBatchNormElements;
extern const TypedKernel<LrnParams> kLrnElements;
// From the input to statistics of the shape [outer, pieces, inner].
extern const TypedKernel<SoftmaxBodyParams> kSumSoftmaxPieces;
// From those to statistics of the shape [outer, inner].
extern const TypedKernel<SoftmaxBodyParams> kMergeSoftmaxPieces;
// From the input and the rows' statistics to the output.
extern const TypedKernel<SoftmaxBodyParams> kSoftmaxElements;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
