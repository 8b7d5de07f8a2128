#pragma once

#include <memory>

#include "runtime/device/device.h"
#include "runtime/op/dispatch.h"

namespace temper {

// What tasks need of a runtime. They own this rather than the runtime, so that dropping the runtime
// ends them instead of waiting for them to let go.
struct Facilities {
  Environment environment() const {
    return {*registry, *allocator, pool, *observer, parallel_steps};
  }

  std::shared_ptr<const Registry> registry;
  std::shared_ptr<Threading> threading;
  std::shared_ptr<Device> device;
  std::shared_ptr<KernelObserver> observer;
  std::shared_ptr<Allocator> allocator;
  ThreadPool& pool;  // The engine's, which outlives its tasks.
  int parallel_steps;
};

}  // namespace temper
