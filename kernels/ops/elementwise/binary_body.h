#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernel of the operators in binary.cc. Each enumerator is named after its operator. Those
// before kWhere take floats, kWhere moves any type, and those after it take bools.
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
