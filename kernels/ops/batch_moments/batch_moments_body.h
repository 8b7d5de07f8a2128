#pragma once

#include "kernels/gpu/element_body.h"

namespace temper {

struct ChannelMomentsBodyParams {
  int64_t count;  // Of one channel.
  int64_t inner;
};

extern const TypedKernel<ChannelMomentsBodyParams>
    kChannelMomentsElements;  // NOLINT(readability-identifier-naming)

}  // namespace temper
