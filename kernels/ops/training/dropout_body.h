#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernel of training.Dropout. Its second output, the mask, may be absent.
struct DropoutBodyParams {
  uint64_t key;
  double ratio;
};
// NOLINTNEXTLINE(readability-identifier-naming)
extern const TypedKernel<DropoutBodyParams> kDropElements;

}  // namespace temper
