#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

inline constexpr int kMaxMapInputs = 4;  // Fixed: a sum, its bias and an epilogue's two addends.

// Combines inputs from left to right in fp32, and applies an activation to the result.
struct MapFormula {
  enum class Combine : uint8_t { kAdd, kSub, kMul, kDiv };
  enum class Finish : uint8_t { kNone, kRelu, kClip, kTanh, kSigmoid, kGelu };

  Combine combine = Combine::kAdd;
  Finish finish = Finish::kNone;
  float low = 0;  // The bounds of kClip.
  float high = 0;
  float factors[kMaxMapInputs] = {1, 1, 1, 1};  // Each input is first multiplied by its own.
};

// The GPU kernels that apply a formula to strided inputs, and write a dense output.
struct MapParams {
  StridedWalk<kMaxMapInputs> walk;
  MapFormula formula;
};
// NOLINTBEGIN(readability-identifier-naming)
extern const TypedKernel<MapParams> kMapElements;
extern const TypedKernel<MapParams> kMapQuads;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
