#pragma once

#include "kernels/common/window.h"

namespace temper {

// Of MaxPool, AveragePool, LpPool and their global forms.
struct PoolParams {
  Window window;
  bool count_padding = false;  // In the divisor of an average.
  bool column_major = false;   // For MaxPool's indices.
  int64_t power = 0;           // LpPool's p.
};

// Both take a pool's input, its output and that one's gradient, and give the input's. They have the
// pool's parameters.
inline constexpr std::string_view kMaxPoolBackwardOp = "temper.MaxPoolBackward";
inline constexpr std::string_view kAveragePoolBackwardOp = "temper.AveragePoolBackward";

}  // namespace temper
