#pragma once

#include <cstdint>

namespace temper {

// Both operators see their input as [batch, channels, inner].
struct BatchNormParams {
  int64_t channels;
  int64_t inner;
  double epsilon;
  double momentum;
  bool training;     // Normalises by the batch's own statistics.
  bool per_channel;  // False for the `spatial = 0` of old opsets, where each position is a channel.
};

struct LrnParams {
  int64_t channels;
  int64_t inner;
  int64_t size;
  double alpha;
  double beta;
  double bias;
};

struct SoftmaxParams {
  int64_t outer;
  int64_t extent;  // Of the axis that sums to one.
  int64_t inner;
};

}  // namespace temper
