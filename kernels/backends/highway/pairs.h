#pragma once

#include "kernels/backends/highway/target.h"

namespace temper {

enum class PairFunction : uint8_t { kAdd, kSub, kMul, kDiv, kMin, kMax, kPRelu };

// Returns a kernel that applies `function` to two broadcast inputs, whose shapes at the output's
// rank are `aligned`. Declines any other number of inputs, and as RequireVectorFloats does.
KernelOr PairKernel(const KernelRequest& request, std::span<const Dims> aligned,
                    PairFunction function);

}  // namespace temper
