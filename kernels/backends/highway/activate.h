#pragma once

#include <span>

#include "runtime/op/kernel.h"

namespace temper {

// Applies Relu, Clip, Sigmoid or Gelu to each element. `x` and `y` may be the same memory. NaN and
// the infinities come out as `Activate` gives them, which is not true of oneDNN's functions.
void ActivateFloats(const Activation& activation, const float* x, std::span<float> y,
                    ThreadPool& pool);

}  // namespace temper
