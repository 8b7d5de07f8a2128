#pragma once

#include <span>

#include "runtime/gpu/element_kernel.h"
#include "runtime/tensor/tensor.h"

// Makes the operands of Temper's own GPU kernels.
namespace temper {

GpuArray MakeArray(std::byte* data, DType dtype, int64_t elements);
// The array of an absent tensor is absent.
GpuArray ArrayOf(const Tensor& tensor);

// Returns the table of runtime/gpu/sorted_picks.h for these targets, on the host.
absl::StatusOr<Tensor> SortPicks(std::span<const int64_t> targets);

}  // namespace temper
