#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernel of the operators with one input that take or give bools.
enum class FlagFunction : uint8_t { kNot, kIsNan, kToFloat };
// NOLINTNEXTLINE(readability-identifier-naming)
extern const TypedKernel<FlagFunction> kApplyToFlags;

}  // namespace temper
