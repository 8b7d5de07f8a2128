#include "runtime/gpu/transfers.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "runtime/memory/gpu_block.h"

namespace temper {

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

absl::Status MoveToHost(std::span<Tensor> tensors, Gpu* gpu, Allocator& allocator,
                        absl::FunctionRef<bool(size_t)> is_needed) {
  if (gpu == nullptr) return absl::OkStatus();
  absl::flat_hash_map<std::pair<const std::byte*, size_t>, Buffer> copies;
  std::vector<Gpu::Transfer> downloads;
  for (size_t i = 0; i < tensors.size(); ++i) {
    Tensor& tensor = tensors[i];
    if (!tensor.on_gpu() || !is_needed(i)) continue;
    Buffer& copy = copies[{tensor.buffer().data.get(), tensor.buffer().size}];
    if (copy.data == nullptr) {
      ABSL_ASSIGN_OR_RETURN(const Tensor on_host, Tensor::Allocate(tensor.type(), &allocator));
      copy = on_host.buffer();
      downloads.push_back({tensor.buffer(), copy.bytes()});
    }
    tensor = Tensor(tensor.type(), copy);
  }
  return downloads.empty() ? absl::OkStatus() : gpu->Download(downloads);
}

}  // namespace temper
