#pragma once

#include "kernels/ops/norm/lrn.h"
#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernel of LRN.
// NOLINTNEXTLINE(readability-identifier-naming)
extern const TypedKernel<LrnParams> kLrnElements;

}  // namespace temper
