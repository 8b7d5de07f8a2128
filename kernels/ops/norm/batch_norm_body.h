#pragma once

#include "kernels/backends/gpu/element_body.h"
#include "kernels/ops/norm/batch_norm.h"

namespace temper {

// The GPU kernel of BatchNormalization with given statistics.
// NOLINTNEXTLINE(readability-identifier-naming)
extern const TypedKernel<BatchNormParams> kBatchNormElements;

}  // namespace temper
