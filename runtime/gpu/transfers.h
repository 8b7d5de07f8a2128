#pragma once

#include "runtime/gpu/gpu.h"
#include "runtime/tensor/tensor.h"

// Copies of whole tensors between the host and GPUs. Thread-safe.
namespace temper {

// Only numbers lie on a GPU, and a tensor without elements never does.
inline bool CanLieOnGpu(const TensorType& type) { return type.is_numeric() && !type.empty(); }

// Returns whether the kernels of `gpu` can use the tensor where it lies. A view need not be aligned
// as they require.
bool IsReadyForKernels(const Tensor& tensor, const Gpu& gpu);

// Returns a copy on `gpu`, in a block of its own. The tensor may lie anywhere, and its type must be
// one that can lie on a GPU.
absl::StatusOr<Tensor> CopyToGpu(const Tensor& tensor, Gpu& gpu);

// Copies the elements of a numeric tensor into one of the same type. Each may lie anywhere. It
// waits only if the elements have to leave a GPU.
absl::Status CopyElements(const Tensor& source, const Tensor& destination);

}  // namespace temper
