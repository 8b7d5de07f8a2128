#pragma once

#include "runtime/op/kernel.h"

namespace temper {

// Returns a kernel that adds up each run of `terms` input elements in double, and divides by
// `divisor`. Declines as FloatKernel does.
KernelOr RowSumKernel(const KernelRequest& request, int64_t terms, double divisor);

}  // namespace temper
