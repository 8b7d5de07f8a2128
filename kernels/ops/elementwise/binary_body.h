#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

// Of floats, but for kWhere, which moves any type, and the three after it, which take bools.
struct BinaryBodyParams {
  enum class Function : uint8_t {
    kMin,
    kMax,
    kMean,
    kPow,
    kPRelu,
    kEqual,
    kLess,
    kLessOrEqual,
    kGreater,
    kGreaterOrEqual,
    kWhere,
    kAnd,
    kOr,
    kXor
  };

  StridedWalk<kMaxElementInputs> walk;
  Function function;
  int inputs;
};
extern const TypedKernel<BinaryBodyParams>
    kCombineElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
