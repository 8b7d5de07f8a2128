#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

// The GPU kernel of the Reduce operators. Each enumerator is named after its operator.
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
  int64_t terms;
  Function function;
};
extern const TypedKernel<ReduceBodyParams>
    kReduceElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
