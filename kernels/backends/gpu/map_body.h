#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

// A GPU kernel that combines broadcast inputs from left to right in fp32, and applies an activation
// to the result.
struct MapParams {
  enum class Combine : uint8_t { kAdd, kSub, kMul, kDiv };
  enum class Finish : uint8_t { kNone, kRelu, kClip, kTanh, kSigmoid, kGelu };

  StridedWalk<kMaxElementInputs> walk;
  Combine combine = Combine::kAdd;
  Finish finish = Finish::kNone;
  float low = 0;  // The bounds of kClip.
  float high = 0;
};
extern const TypedKernel<MapParams> kMapElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
