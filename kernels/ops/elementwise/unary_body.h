#pragma once

#include "kernels/backends/gpu/element_body.h"
#include "kernels/ops/elementwise/unary.h"

namespace temper {

// The GPU kernel of every UnaryFunction. `a` and `b` are as in UnaryParams.
struct UnaryBodyParams {
  UnaryFunction function;
  float a;
  float b;
};
extern const TypedKernel<UnaryBodyParams> kApplyFunction;  // NOLINT(readability-identifier-naming)

}  // namespace temper
