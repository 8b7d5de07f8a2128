#pragma once

#include <optional>
#include <string_view>

#include "runtime/op/kernel.h"

namespace temper {

// The parameters of Relu, Clip, Tanh and Sigmoid.
struct ActivationParams {
  // The function, with the bounds that Clip has where no input gives them.
  Activation base;
  // The function with its actual bounds. Empty if Clip's bounds are not constant, or min is above
  // max.
  std::optional<Activation> fixed;
};

// Takes an activation's output, the gradient of that output, and for Clip both bounds. Gives the
// gradient of the input. Its parameter is the Activation::Kind.
inline constexpr std::string_view kActivationBackwardOp = "temper.ActivationBackward";

// Returns the node's ActivationParams::fixed, or Unimplemented if that is empty.
absl::StatusOr<Activation> FixedActivation(const KernelRequest& request);

// Whether `op` has ActivationParams.
inline bool IsActivation(std::string_view op) {
  return op == "Relu" || op == "Clip" || op == "Tanh" || op == "Sigmoid";
}

}  // namespace temper
