#pragma once

#include <memory>

#include "runtime/base/file_system.h"
#include "runtime/gpu/gpu.h"
#include "runtime/op/dispatch.h"

namespace temper {

// What tasks need of a runtime. They own this rather than the runtime, so that dropping the runtime
// ends them instead of waiting for them to let go.
struct Facilities {
  Environment environment() const {
    return {*registry, *allocator, pool, *observer, parallel_steps, gpu.get()};
  }

  std::shared_ptr<const Registry> registry;
  std::shared_ptr<Threading> threading;
  std::shared_ptr<Gpu> gpu;  // Null if there is none.
  std::shared_ptr<KernelObserver> observer;
  std::shared_ptr<Allocator> allocator;
  ThreadPool& pool;  // The engine's, which outlives its tasks.
  int parallel_steps;
  std::shared_ptr<FileSystem> files;
};

}  // namespace temper
