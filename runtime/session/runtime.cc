#include "runtime/session/runtime.h"

#include <utility>

#include "runtime/engine/cpu_device.h"

namespace temper {

absl::StatusOr<std::shared_ptr<Runtime>> Runtime::Create(std::shared_ptr<const Registry> registry,
                                                         RuntimeOptions options) {
  if (registry == nullptr) return Invalid("a runtime needs a registry, such as BuiltinRegistry()");
  if (options.threads == 0) options.threads = AvailableCores();
  if (options.threading == nullptr) options.threading = SystemThreading();
  if (options.device == nullptr) options.device = CpuDevice();
  if (options.observer == nullptr) options.observer = std::make_shared<KernelObserver>();

  std::shared_ptr<Runtime> runtime(new Runtime);
  ABSL_ASSIGN_OR_RETURN(runtime->pool_, ThreadPool::Create(options.threading, options.threads));
  runtime->allocator_ = std::make_shared<Allocator>(options.device->memory(), options.threading,
                                                    options.memory_limit);
  runtime->registry_ = std::move(registry);
  runtime->options_ = std::move(options);
  return runtime;
}

}  // namespace temper
