#pragma once

#include "kernels/backends/gpu/element_body.h"
#include "kernels/ops/norm/lrn.h"

namespace temper {

// The GPU kernel of LRN.
// NOLINTNEXTLINE(readability-identifier-naming)
extern const TypedKernel<LrnParams> kLrnElements;

}  // namespace temper
