#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

// On a GPU, Softmax finds the statistics of each piece of a row, merges them into the row's
// statistics, and then computes each element. The statistics are two doubles: a shift that no term
// exceeds, and the sum of exp(term - shift).
struct SoftmaxBodyParams {
  int64_t extent;
  int64_t inner;
  int64_t pieces;  // The pieces in one row.
  int64_t piece_terms;
};

// NOLINTBEGIN(readability-identifier-naming)
// Takes the input, and writes statistics of the shape [outer, pieces, inner].
extern const TypedKernel<SoftmaxBodyParams> kSumSoftmaxPieces;
// Takes the pieces' statistics, and writes statistics of the shape [outer, inner].
extern const TypedKernel<SoftmaxBodyParams> kMergeSoftmaxPieces;
// Takes the input and the rows' statistics, and writes the output.
extern const TypedKernel<SoftmaxBodyParams> kSoftmaxElements;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
