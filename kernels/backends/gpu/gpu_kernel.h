#pragma once

#include <span>
#include <string_view>

#include "kernels/backends/gpu/element_body.h"
#include "kernels/common/simple_kernel.h"
#include "runtime/gpu/gpu.h"
#include "runtime/op/registry.h"

// What the host code of all GPU kernels shares. Tensors on a GPU have the plain layout, and are
// never empty.
namespace temper {

inline constexpr DTypeSet kGpuFloatTypes = {DType::kFloat32, DType::kFloat16, DType::kBFloat16};

inline void AddGpuKernel(Registry& registry, std::string_view op, std::string_view name,
                         KernelOr (*prepare)(const KernelRequest&)) {
  registry.AddKernel({op, name, KernelTier::kTuned, prepare, Route::kGpu});
}

// Declines a node with an empty operand.
absl::Status RequireElements(const KernelRequest& request);
// As RequireElements, and also declines a node whose first input or output is not fp32, fp16 or
// bf16.
absl::Status RequireGpuFloats(const KernelRequest& request);
// As RequireElements, for a kernel that moves elements of any type. It also declines integers that
// are on the host: those are mostly shapes and indices, whose readers run there too.
absl::Status RequireGpuData(const KernelRequest& request);

// Returns the traits of a kernel that reads only its first input, since its parameters say all that
// it needs of the others.
KernelTraits ReadsFirstInput(const KernelRequest& request,
                             KernelTraits::Sharing sharing = KernelTraits::Sharing::kNone);

GpuArray ArrayOf(const Tensor& tensor);

// Returns all operands of a launch, for a body that runs once for each element of the first output.
ElementOperands OperandsOf(const LaunchArgs& args);

// An array within a launch's scratch memory. A default-constructed one is absent.
class ScratchArray {
 public:
  ScratchArray() = default;
  // Reserves the array in `traits.scratch_bytes`.
  ScratchArray(DType dtype, int64_t elements, KernelTraits& traits);

  bool present() const { return elements_ > 0; }
  GpuArray In(const LaunchArgs& args) const;

 private:
  DType dtype_ = DType::kUint8;
  int64_t elements_ = 0;
  size_t offset_ = 0;
};

// Returns the walk over `dims` of arrays with these `strides`. It drops the axes of size 1, and
// merges neighboring axes wherever every array is contiguous across them.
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
