#pragma once

#include <cstdint>

namespace temper {

// The parameters of BatchNormalization, which sees its input as [batch, channels, inner].
struct BatchNormParams {
  int64_t channels;
  int64_t inner;
  double epsilon;
  double momentum;
  bool training;     // Whether to normalize by the batch's own statistics.
  bool per_channel;  // False for the `spatial = 0` of old opsets, where each position is a channel.
};

}  // namespace temper
