#pragma once

#include "kernels/backends/highway/target.h"

namespace temper {

enum class PairFunction : uint8_t { kAdd, kSub, kMul, kDiv, kMin, kMax, kPRelu };

// For a node with two inputs, whose shapes at the output's rank are `aligned`.
KernelOr PairKernel(const KernelRequest& request, std::span<const Dims> aligned,
                    PairFunction function);

}  // namespace temper
