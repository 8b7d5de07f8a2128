#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernel of temper.ActivationBackward. The enumerators follow Activation::Kind from kRelu
// on.
enum class ActivationSlope : uint8_t { kRelu, kClip, kTanh, kSigmoid };

extern const TypedKernel<ActivationSlope>
    kActivationBackwardElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
