#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

struct ReduceBodyParams {
  enum class Function : uint8_t {
    kSum,
    kMean,
    kL1,
    kL2,
    kSumSquare,
    kLogSum,
    kLogSumExp,
    kProd,
    kMax,
    kMin
  };

  StridedWalk<1> kept;  // Both walk the input.
  StridedWalk<1> reduced;
  int64_t terms;
  Function function;
};
extern const TypedKernel<ReduceBodyParams>
    kReduceElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
