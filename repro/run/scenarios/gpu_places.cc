#include "repro/run/scenarios/gpu_places.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"

#include "runtime/gpu/gpu.h"
#include "runtime/session/eager.h"

namespace temper {
namespace {

using Memory = GpuDriver::Memory;

// Copies between `on_host` and the GPU's memory at `on_gpu`, and waits.
absl::Status CopyThroughDriver(GpuDriver& driver, Memory to, std::byte* on_gpu,
                               std::span<std::byte> on_host) {
  ABSL_ASSIGN_OR_RETURN(std::byte* const pinned, driver.Allocate(Memory::kPinned, on_host.size()));
  const absl::Cleanup free_pinned = [&] { driver.Free(Memory::kPinned, pinned).IgnoreError(); };
  ABSL_ASSIGN_OR_RETURN(const GpuDriver::Stream stream, driver.CreateStream());
  const absl::Cleanup destroy = [&] { driver.DestroyStream(stream).IgnoreError(); };
  const bool uploads = to == Memory::kDevice;
  if (uploads) std::ranges::copy(on_host, pinned);
  ABSL_RETURN_IF_ERROR(driver.Copy(to, uploads ? on_gpu : pinned, uploads ? pinned : on_gpu,
                                   on_host.size(), stream));
  ABSL_RETURN_IF_ERROR(driver.SynchronizeStream(stream));
  if (!uploads) std::copy_n(pinned, on_host.size(), on_host.begin());
  return absl::OkStatus();
}

// The simulator reports a block that is freed under queued work.
absl::StatusOr<Tensor> LendToGpu(const Runtime& runtime, const Tensor& tensor) {
  GpuDriver& driver = runtime.gpu()->driver();
  const size_t bytes = tensor.bytes().size();
  ABSL_ASSIGN_OR_RETURN(std::byte* const block, driver.Allocate(Memory::kDevice, bytes));
  Buffer memory = {
      {block, [&driver](std::byte* lent) { driver.Free(Memory::kDevice, lent).IgnoreError(); }},
      bytes};
  ABSL_RETURN_IF_ERROR(CopyThroughDriver(driver, Memory::kDevice, block, tensor.buffer().bytes()));
  return runtime.BorrowGpuMemory(tensor.type(), std::move(memory));
}

absl::StatusOr<Tensor> AsLateView(const Runtime& runtime, const Tensor& tensor) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type,
                        TensorType::Make(tensor.dtype(), {tensor.elements() + 1}));
  ABSL_ASSIGN_OR_RETURN(Tensor longer, Tensor::Allocate(type));
  std::ranges::fill(longer.mutable_bytes(), std::byte{0});
  std::ranges::copy_backward(tensor.bytes(), longer.mutable_bytes().end());
  ABSL_ASSIGN_OR_RETURN(const Tensor on_gpu, runtime.ToGpu(longer));
  return on_gpu.View(tensor.dims(), 1);
}

absl::StatusOr<Tensor> ThroughEagerMode(const std::shared_ptr<Runtime>& runtime,
                                        const Tensor& tensor) {
  ABSL_ASSIGN_OR_RETURN(const auto eager, Eager::Create(runtime));
  ABSL_ASSIGN_OR_RETURN(const EagerTensor uploaded, eager->Upload(tensor));
  return uploaded.FetchWhereItLies().Get();
}

}  // namespace

absl::StatusOr<Tensor> PlaceAnywhere(const std::shared_ptr<Runtime>& runtime, const Tensor& tensor,
                                     Random& random) {
  if (runtime->gpu() == nullptr || random.OneIn(4)) return tensor;
  if (tensor.type().empty() || random.OneIn(2)) return runtime->ToGpu(tensor);
  if (random.OneIn(2)) return LendToGpu(*runtime, tensor);
  return random.OneIn(2) ? ThroughEagerMode(runtime, tensor) : AsLateView(*runtime, tensor);
}

absl::StatusOr<Tensor> ReadAnyhow(const Runtime& runtime, const Tensor& tensor, Random& random) {
  if (!tensor.on_gpu() || random.OneIn(2)) return tensor.ToHost();
  ABSL_RETURN_IF_ERROR(tensor.WaitForGpu());
  ABSL_ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(tensor.type()));
  ABSL_RETURN_IF_ERROR(CopyThroughDriver(runtime.gpu()->driver(), Memory::kPinned,
                                         tensor.buffer().data.get(), copy.mutable_bytes()));
  return copy;
}

}  // namespace temper
