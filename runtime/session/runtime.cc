#include "runtime/session/runtime.h"

#include <utility>

#include "runtime/engine/cpu_device.h"

namespace temper {

absl::StatusOr<std::shared_ptr<Runtime>> Runtime::Create(std::shared_ptr<const Registry> registry,
                                                         RuntimeOptions options) {
  if (registry == nullptr) return Invalid("a runtime needs a registry, such as BuiltinRegistry()");
  if (options.threads == 0) options.threads = AvailableCores();
  if (options.workers == 0) options.workers = options.threads;
  if (options.threading == nullptr) options.threading = SystemThreading();
  if (options.device == nullptr) options.device = CpuDevice();
  if (options.observer == nullptr) options.observer = std::make_shared<KernelObserver>();

  std::shared_ptr<Runtime> runtime(new Runtime);
  ABSL_ASSIGN_OR_RETURN(runtime->engine_,
                        Engine::Create(options.threading, {options.engine, options.threads,
                                                           options.workers, options.streams}));
  ABSL_ASSIGN_OR_RETURN(auto allocator,
                        Allocator::Create(options.device->memory(), options.threading,
                                          {options.memory_limit, options.memory_fraction}));
  runtime->facilities_ = std::make_shared<const Facilities>(
      std::move(registry), std::move(options.threading), std::move(options.device),
      std::move(options.observer), std::move(allocator), runtime->engine_->pool(),
      runtime->engine_->parallel_tasks());
  return runtime;
}

void Runtime::Close(Unfinished unfinished) {
  engine_->Close(unfinished);
  allocator()->Trim();
}

}  // namespace temper
