#pragma once

#include <functional>

#include "kernels/backends/gpu/gpu_kernel.h"

namespace temper {

// A table on the GPU that the host works out. A default-constructed one is absent.
class GpuTable {
 public:
  // Checks indices on the host, and returns a tensor of int64 with elements.
  using Translate = std::function<absl::StatusOr<Tensor>(const Tensor& indices)>;

  GpuTable() = default;
  // Uploads a table of 64-bit words now, for all launches of the kernel that has `traits`.
  static absl::StatusOr<GpuTable> Fixed(const KernelRequest& request,
                                        std::span<const std::byte> table, KernelTraits& traits);
  // Translates the node's input `input`: now if it is constant, and otherwise for each launch. A
  // kernel can have one such table. Declines constant indices that `translate` refuses, since only
  // a run may report them.
  static absl::StatusOr<GpuTable> OfIndices(const KernelRequest& request, size_t input,
                                            Translate translate, KernelTraits& traits);

  GpuArray In(const LaunchArgs& args) const { return is_staged_ ? ArrayOf(*args.staged) : fixed_; }

 private:
  GpuArray fixed_;
  bool is_staged_ = false;
};

}  // namespace temper
