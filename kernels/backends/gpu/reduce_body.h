#pragma once

#include "kernels/backends/gpu/term_pieces.h"

namespace temper {

// The GPU kernels of the Reduce operators. Each enumerator is named after its operator.
struct ReduceBodyParams {
  enum class Function : uint8_t {
    kReduceSum,
    kReduceMean,
    kReduceL1,
    kReduceL2,
    kReduceSumSquare,
    kReduceLogSum,
    kReduceLogSumExp,
    kReduceProd,
    kReduceMax,
    kReduceMin
  };

  // `kept` locates an output's first term in the input, and `reduced` the others from there.
  StridedWalk<1> kept;
  StridedWalk<1> reduced;
  TermPieces pieces;
  Function function;
};
// NOLINTBEGIN(readability-identifier-naming)
// Writes a double for each piece, or the results if each has only one piece.
extern const TypedKernel<ReduceBodyParams> kReducePieces;
// Takes those doubles, and writes the results.
extern const TypedKernel<ReduceBodyParams> kMergeReducedPieces;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
