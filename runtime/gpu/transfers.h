#pragma once

#include <span>

#include "absl/functional/function_ref.h"

#include "runtime/gpu/gpu.h"
#include "runtime/tensor/tensor.h"

// Copies of whole tensors between the host and GPUs. Thread-safe.
namespace temper {

// Only numbers lie on a GPU, and a tensor without elements never does.
inline bool CanLieOnGpu(const TensorType& type) { return type.is_numeric() && !type.empty(); }

// Returns a copy on `gpu`, in a block of its own. The tensor may lie anywhere, and its type must be
// one that can lie on a GPU.
absl::StatusOr<Tensor> CopyToGpu(const Tensor& tensor, Gpu& gpu);

// Copies the elements of a numeric tensor into one of the same type. Each may lie anywhere. It
// waits only if the elements have to leave a GPU.
absl::Status CopyElements(const Tensor& source, const Tensor& destination);

// Replaces the tensors at the positions that `is_needed` chooses by copies on the host, with one
// wait for all. Each tensor must lie on the host already or on `gpu`, which may be null. Those that
// share their elements on the GPU also share them on the host. After an error, the elements of the
// chosen tensors are unspecified.
absl::Status MoveToHost(std::span<Tensor> tensors, Gpu* gpu, Allocator& allocator,
                        absl::FunctionRef<bool(size_t)> is_needed);

}  // namespace temper
