#pragma once

#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/backends/gpu/reduce_body.h"

namespace temper {

// Returns a kernel that reduces the node's first input to its output. `kept` is the input's shape
// with 1 on each reduced axis.
KernelOr GpuReduction(const KernelRequest& request, DimSpan kept,
                      ReduceBodyParams::Function function);

}  // namespace temper
