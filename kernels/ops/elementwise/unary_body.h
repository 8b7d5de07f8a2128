#pragma once

#include "kernels/ops/elementwise/unary.h"
#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernels of every UnaryFunction. `a` and `b` are as in UnaryParams.
struct UnaryBodyParams {
  UnaryFunction function;
  float a;
  float b;
};
// NOLINTBEGIN(readability-identifier-naming)
extern const TypedKernel<UnaryBodyParams> kApplyFunction;
extern const TypedKernel<UnaryBodyParams> kApplyFunctionToQuads;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
