#pragma once

#include <memory>

#include "runtime/device/device.h"
#include "runtime/op/dispatch.h"

namespace temper {

struct RuntimeOptions {
  // Threads inside one kernel, the caller included. 0 means one per available core. Results can
  // differ in their last bits between counts.
  int threads = 0;
  // Bytes of tensors, packed weights and scratch memory. 0 means the device's capacity.
  size_t memory_limit = 0;

  // The seams. Null selects the production one.
  std::shared_ptr<Threading> threading;
  std::shared_ptr<Device> device;
  std::shared_ptr<KernelObserver> observer;
};

// Owns the threads and memory that its sessions share. Thread-safe. Sessions keep it alive.
class Runtime {
 public:
  static absl::StatusOr<std::shared_ptr<Runtime>> Create(std::shared_ptr<const Registry> registry,
                                                         RuntimeOptions options = {});

  int threads() const { return pool_->threads(); }
  MemoryStats memory_stats() const { return allocator_->stats(); }

  const std::shared_ptr<Allocator>& allocator() const { return allocator_; }
  Threading& threading() const { return *options_.threading; }
  Device& device() const { return *options_.device; }
  Environment environment() const { return {*registry_, *allocator_, *pool_, *options_.observer}; }

 private:
  Runtime() = default;

  std::shared_ptr<const Registry> registry_;
  RuntimeOptions options_;
  std::shared_ptr<Allocator> allocator_;
  std::unique_ptr<ThreadPool> pool_;  // Last, so that its threads end before the rest goes.
};

}  // namespace temper
