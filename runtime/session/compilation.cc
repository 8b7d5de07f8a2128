#include "runtime/session/compilation.h"

#include <cstdint>
#include <utility>

#include "runtime/gpu/transfers.h"

namespace temper {

Compilation::Compilation(std::shared_ptr<const SharedEnvironment> shared, KernelTier tier,
                         size_t plans)
    : shared_environment(std::move(shared)),
      kernels(tier),
      kernel_gpu(tier == KernelTier::kTuned ? shared_environment->gpu.get() : nullptr),
      max_plans(plans),
      weights(*shared_environment->threading) {
  if (!shared_environment->freeze_random_numbers)
    random_keys = std::make_unique<RandomKeys>(*shared_environment->threading,
                                               shared_environment->random_seed);
}

Environment Compilation::environment() const {
  Environment environment = shared_environment->environment();
  environment.weights = &weights;
  environment.random_keys = random_keys.get();
  return environment;
}

bool Compilation::SuitsKernels(const Tensor& tensor) const {
  if (!tensor.on_gpu()) return true;
  return Gpu::Of(tensor.buffer()) == kernel_gpu &&
         reinterpret_cast<uintptr_t>(tensor.buffer().data.get()) % kGpuArrayAlignment == 0;
}

absl::StatusOr<Tensor> Compilation::CopyForKernels(const Tensor& tensor, bool prefers_gpu) const {
  if (prefers_gpu && kernel_gpu != nullptr && CanLieOnGpu(tensor.type()))
    return CopyToGpu(tensor, *kernel_gpu);
  return tensor.Clone(shared_environment->allocator.get());
}

}  // namespace temper
