#pragma once

#include "kernels/backends/gpu/element_body.h"
#include "kernels/ops/elementwise/unary.h"

namespace temper {

struct UnaryBodyParams {
  UnaryFunction function;
  float a;
  float b;
};
extern const TypedKernel<UnaryBodyParams> kApplyFunction;  // NOLINT(readability-identifier-naming)

}  // namespace temper
