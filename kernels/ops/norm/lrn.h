#pragma once

#include <cstdint>

namespace temper {

// The parameters of LRN, which sees its input as [batch, channels, inner]. It divides each element
// by (bias + alpha / size * squares)^beta, where `squares` is the sum over `size` neighboring
// channels.
struct LrnParams {
  int64_t channels;
  int64_t inner;
  int64_t size;
  double alpha;
  double beta;
  double bias;
};

}  // namespace temper
