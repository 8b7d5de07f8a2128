#pragma once

#include <span>
#include <string_view>

#include "kernels/backends/gpu/term_pieces.h"
#include "kernels/common/axis_rows.h"
#include "kernels/common/simple_kernel.h"
#include "runtime/gpu/gpu.h"
#include "runtime/gpu/tensor_arrays.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/layout.h"

// What the host code of all GPU kernels shares. Tensors on a GPU are never empty.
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
// For a kernel that moves elements of any type. Declines integers that are on the host: those are
// mostly shapes and indices, whose readers run there too.
absl::Status RequireWorthMoving(const KernelRequest& request);
// Declines as RequireWorthMoving and RequireElements do.
absl::Status RequireGpuData(const KernelRequest& request);

// Returns the traits of a kernel that reads only its first input, since its parameters say all that
// it needs of the others.
KernelTraits ReadsFirstInput(const KernelRequest& request,
                             KernelTraits::Sharing sharing = KernelTraits::Sharing::kNone);

// Returns the layout in which an input lies on the GPU. One from the host arrives plain.
inline Layout GpuLayoutOf(const Operand& input) {
  return input.on_gpu && LayoutMatters(input.type->dims()) ? input.layout : Layout::kPlain;
}
// Makes the kernel read its first input in the layout that this has, and write in that layout.
void KeepLayout(const KernelRequest& request, KernelTraits& traits);

// Returns the size of a Team for a sum or a row of this many terms.
int LanesFor(int64_t terms, const Tuning& tuning);
// If many rows are interleaved, one thread for each reads in the order of memory.
inline int LanesFor(const AxisRows& rows, const Tuning& tuning) {
  return rows.extent > rows.inner ? LanesFor(rows.extent, tuning) : 1;
}
// Divides sums among threads. If neighboring terms are not `contiguous`, neighboring threads take
// different outputs instead, which is then the order of memory.
TermPieces DivideTerms(int64_t outputs, int64_t terms, bool contiguous, const Tuning& tuning);

// Returns all operands of a launch, for a body that runs once for each element of the first output.
ElementOperands OperandsOf(const LaunchArgs& args, int lanes = 1);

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

template <typename Params>
absl::Status LaunchOn(const LaunchArgs& args, const TypedKernel<Params>& kernel,
                      const Params& params, const ElementOperands& operands) {
  return args.queue->Launch(kernel.untyped, operands, &params);
}

}  // namespace temper
