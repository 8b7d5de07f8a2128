#pragma once

#include <optional>
#include <string_view>

#include "runtime/graph/graph.h"

namespace temper {

struct ActivationParams {
  // The function, with Clip's bounds as its attributes or defaults give them.
  Activation base;
  // The whole function, if it is known before the run and Clip's bounds are in order.
  std::optional<Activation> fixed;
};

// Takes an activation's output, its gradient and for Clip both bounds. Gives the input's gradient.
// Its parameter is the Activation::Kind.
inline constexpr std::string_view kActivationBackwardOp = "temper.ActivationBackward";

inline bool IsActivation(std::string_view op) {
  return op == "Relu" || op == "Clip" || op == "Tanh" || op == "Sigmoid";
}

}  // namespace temper
