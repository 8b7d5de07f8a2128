#pragma once

#include "kernels/common/window.h"
#include "runtime/op/kernel.h"

namespace temper {

// Of MaxPool, AveragePool, LpPool and their global forms.
struct PoolParams {
  Window window;
  bool count_padding = false;  // In the divisor of an average.
  bool column_major = false;   // For MaxPool's indices.
  int64_t power = 0;           // LpPool's p.
};

// The most input elements that one window can hold.
int64_t LargestWindow(const Window& window);
// The most windows in which one input element can lie.
int64_t MostWindowsPerElement(const Window& window);

// Declines a pool unless it has one to three spatial axes, and each window holds some of the input.
absl::Status RequireFullWindows(const KernelRequest& request);

// Both take a pool's input, its output and that one's gradient, and give the input's. They have the
// pool's parameters.
inline constexpr std::string_view kMaxPoolBackwardOp = "temper.MaxPoolBackward";
inline constexpr std::string_view kAveragePoolBackwardOp = "temper.AveragePoolBackward";

}  // namespace temper
