#include "runtime/gpu/transfers.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace temper {

bool IsReadyForKernels(const Tensor& tensor, const Gpu& gpu) {
  return Gpu::Of(tensor.buffer()) == &gpu &&
         reinterpret_cast<uintptr_t>(tensor.buffer().data.get()) % kGpuArrayAlignment == 0;
}

absl::StatusOr<Tensor> CopyToGpu(const Tensor& tensor, Gpu& gpu) {
  ABSL_ASSIGN_OR_RETURN(Buffer buffer, gpu.Allocate(tensor.buffer().size));
  Tensor copy(tensor.type(), std::move(buffer));
  ABSL_RETURN_IF_ERROR(CopyElements(tensor, copy));
  return copy;
}

absl::Status CopyElements(const Tensor& source, const Tensor& destination) {
  const Buffer &from = source.buffer(), &to = destination.buffer();
  Gpu* const gpu = Gpu::Of(to);
  if (gpu == nullptr) {
    if (source.on_gpu()) return from.gpu_block->Download(from, to.bytes());
    std::ranges::copy(from.bytes(), to.data.get());
    return absl::OkStatus();
  }
  if (Gpu::Of(from) == gpu) return gpu->Copy(from, to);
  ABSL_ASSIGN_OR_RETURN(const Tensor on_host, source.ToHost());
  return gpu->Upload(on_host.bytes(), to);
}

}  // namespace temper
