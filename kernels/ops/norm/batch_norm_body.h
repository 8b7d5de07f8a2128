#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernel of BatchNormalization with given statistics. It sees its input as [outer,
// channels, inner].
struct BatchNormBodyParams {
  Divisor channels;
  Divisor inner;
  double epsilon;
};
// NOLINTNEXTLINE(readability-identifier-naming)
extern const TypedKernel<BatchNormBodyParams> kBatchNormElements;

}  // namespace temper
