#pragma once

#include "kernels/common/window.h"
#include "runtime/op/kernel.h"

namespace temper {

// The parameters of MaxPool, AveragePool, LpPool and their global forms.
struct PoolParams {
  Window window;
  bool count_padding = false;  // Whether an average's divisor counts the padding.
  bool column_major = false;   // Whether MaxPool's indices are in column-major order.
  int64_t power = 0;           // LpPool's p.
};

// Returns the most input elements that one window can hold.
int64_t LargestWindow(const Window& window);
// Returns the most windows in which one input element can lie.
int64_t MostWindowsPerElement(const Window& window);

// Returns Unimplemented unless the pool has one to three spatial axes, its input and output have
// elements, and each window holds some of the input.
absl::Status RequireFullWindows(const KernelRequest& request);

// Both take a pool's input, its output and the gradient of its output, and give the gradient of the
// input. Their parameters are the pool's PoolParams.
inline constexpr std::string_view kMaxPoolBackwardOp = "temper.MaxPoolBackward";
inline constexpr std::string_view kAveragePoolBackwardOp = "temper.AveragePoolBackward";

}  // namespace temper
