#include "runtime/session/runtime.h"

#include <utility>

#include "runtime/gpu/transfers.h"
#include "runtime/session/shared_environment.h"

namespace temper {
namespace {

void TrimMemory(const SharedEnvironment& shared) {
  shared.allocator->Trim();
  if (shared.gpu != nullptr) shared.gpu->Trim();
}

absl::Status CheckTypeForGpu(const Gpu* gpu, const TensorType& type) {
  if (gpu == nullptr) return Invalid("the runtime has no GPU");
  if (!type.is_numeric())
    return Invalid("only numbers can lie on a GPU, and not ", type.ToString());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Runtime>> Runtime::Create(std::shared_ptr<const Registry> registry,
                                                         RuntimeOptions options) {
  if (registry == nullptr) return Invalid("a runtime needs a registry, such as BuiltinRegistry()");
  ABSL_RETURN_IF_ERROR(registry->status());
  if (options.threads == 0) options.threads = AvailableCores();
  if (options.workers == 0) options.workers = options.threads;
  if (options.threading == nullptr) options.threading = SystemThreading();
  if (options.observer == nullptr) options.observer = std::make_shared<KernelObserver>();
  if (options.files == nullptr) options.files = SystemFiles();

  std::shared_ptr<Runtime> runtime(new Runtime);
  ABSL_ASSIGN_OR_RETURN(
      runtime->engine_,
      Engine::Create(options.threading, {options.engine, options.threads, options.workers,
                                         options.streams, options.tuning}));
  const Budget budget{options.memory_limit, options.memory_fraction};
  ABSL_ASSIGN_OR_RETURN(
      auto allocator, Allocator::Create(options.memory, options.threading, budget, options.tuning));
  auto caches = std::make_shared<CacheBudget>(*options.threading, options.tuning.plan_cache_bytes);
  const auto drop_idle_plans = [weak = std::weak_ptr(caches)] {
    const std::shared_ptr<CacheBudget> budget = weak.lock();
    return budget != nullptr && budget->DropIdleEntries();
  };
  allocator->OnShortage(drop_idle_plans);
  std::shared_ptr<Gpu> gpu;
  if (options.gpu != nullptr) {
    ABSL_ASSIGN_OR_RETURN(gpu, Gpu::Create(std::move(options.gpu), options.threading,
                                           {options.streams, budget, options.workspace_limit,
                                            options.tf32, options.tuning, drop_idle_plans}));
  }
  runtime->shared_environment_ = std::make_shared<const SharedEnvironment>(
      std::move(registry), std::move(options.threading), std::move(gpu),
      std::move(options.observer), std::move(allocator), runtime->engine_->pool(),
      runtime->engine_->parallel_tasks(), std::move(options.files), options.tuning,
      std::move(caches), options.random_seed, options.freeze_random_numbers);
  return runtime;
}

void Runtime::Close(Unfinished unfinished) {
  // The callback of a cancelled job may drop the runtime.
  const std::shared_ptr<const SharedEnvironment> shared = shared_environment_;
  engine_->Close(unfinished);
  TrimMemory(*shared);
}

void Runtime::Trim() const { TrimMemory(*shared_environment_); }

absl::StatusOr<Tensor> Runtime::ToGpu(const Tensor& tensor) const {
  if (!tensor.present()) return Invalid("the tensor is absent");
  ABSL_RETURN_IF_ERROR(CheckTypeForGpu(gpu(), tensor.type()));
  return tensor.type().empty() ? tensor.Clone() : CopyToGpu(tensor, *gpu());
}

absl::StatusOr<Tensor> Runtime::BorrowGpuMemory(const TensorType& type, Buffer memory) const {
  ABSL_RETURN_IF_ERROR(CheckTypeForGpu(gpu(), type));
  if (type.empty() && memory.size == 0) return Tensor::Allocate(type);
  if (!Tensor(type, memory).present())
    return Invalid("these ", memory.bytes().size(), " bytes do not hold ", type.ToString(),
                   ", or are not aligned");
  return Tensor(type, gpu()->Borrow(std::move(memory)));
}

int Runtime::threads() const { return engine_->pool().threads(); }

MemoryStats Runtime::memory_stats() const { return allocator()->stats(); }

const std::shared_ptr<Allocator>& Runtime::allocator() const {
  return shared_environment_->allocator;
}

Gpu* Runtime::gpu() const { return shared_environment_->gpu.get(); }

Environment Runtime::environment() const { return shared_environment_->environment(); }

}  // namespace temper
