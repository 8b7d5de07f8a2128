#pragma once

#include <span>
#include <string_view>

#include "kernels/backends/gpu/element_body.h"
#include "kernels/common/simple_kernel.h"
#include "runtime/gpu/gpu.h"
#include "runtime/op/registry.h"

// What the host code of all GPU kernels shares. Tensors on a GPU are plain and never empty.
namespace temper {

inline constexpr DTypeSet kGpuFloatTypes = {DType::kFloat32, DType::kFloat16, DType::kBFloat16};

inline void AddGpuKernel(Registry& registry, std::string_view op, std::string_view name,
                         KernelOr (*prepare)(const KernelRequest&)) {
  registry.AddKernel({op, name, KernelTier::kTuned, prepare, Route::kGpu});
}

// Declines a node with an empty operand.
absl::Status RequireElements(const KernelRequest& request);
// Also one whose first input or output is not fp32, fp16 or bf16.
absl::Status RequireGpuFloats(const KernelRequest& request);
// For a kernel that moves elements of any type. It leaves integers on the host where they are:
// those are mostly shapes and indices, whose readers are there too.
absl::Status RequireGpuData(const KernelRequest& request);

// For a kernel that reads only its first input, and has learnt all of the others from resolving.
KernelTraits ReadsFirstInput(const KernelRequest& request,
                             KernelTraits::Sharing sharing = KernelTraits::Sharing::kNone);

GpuArray ArrayOf(const Tensor& tensor);

// All of a launch's, for a body that runs once for each element of the first output.
ElementOperands OperandsOf(const LaunchArgs& args);

// An array within a launch's scratch memory. By default it is absent.
class ScratchArray {
 public:
  ScratchArray() = default;
  // Adds it to what `traits` asks for.
  ScratchArray(DType dtype, int64_t elements, KernelTraits& traits);

  bool present() const { return elements_ > 0; }
  GpuArray In(const LaunchArgs& args) const;

 private:
  DType dtype_ = DType::kUint8;
  int64_t elements_ = 0;
  size_t offset_ = 0;
};

// Drops the axes of size 1, and merges those along which every array is dense.
template <int kArrays>
StridedWalk<kArrays> WalkOver(DimSpan dims, std::span<const Dims> strides) {
  StridedWalk<kArrays> walk;
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (dims[axis] == 1) continue;
    const int inner = walk.rank - 1;
    bool merges = inner >= 0;
    for (size_t i = 0; merges && i < strides.size(); ++i)
      merges = strides[i][axis] == walk.strides[i][inner] * walk.dims[inner];
    if (merges) {
      walk.dims[inner] *= dims[axis];
      continue;
    }
    for (size_t i = 0; i < strides.size(); ++i) walk.strides[i][walk.rank] = strides[i][axis];
    walk.dims[walk.rank++] = dims[axis];
  }
  return walk;
}

template <typename Params>
absl::Status LaunchOn(const LaunchArgs& args, const TypedKernel<Params>& kernel,
                      const Params& params, const ElementOperands& operands) {
  return args.queue->Launch(kernel.untyped, operands, &params);
}

}  // namespace temper
