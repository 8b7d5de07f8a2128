#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernel of temper.Rotary.
struct RotaryBodyParams {
  // Walks X. It locates the cosine and the sine, and gives 1 in the second half of a row.
  StridedWalk<3> walk;
  int64_t half;
};
// NOLINTNEXTLINE(readability-identifier-naming)
extern const TypedKernel<RotaryBodyParams> kRotateElements;

}  // namespace temper
