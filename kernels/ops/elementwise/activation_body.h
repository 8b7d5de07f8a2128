#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

enum class ActivationSlope : uint8_t { kRelu, kClip, kTanh, kSigmoid };

extern const TypedKernel<ActivationSlope>
    kActivationBackwardElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
