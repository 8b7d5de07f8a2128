#pragma once

#include <memory>

#include "runtime/engine/engine.h"
#include "runtime/session/facilities.h"

namespace temper {

struct RuntimeOptions {
  // The parts into which a kernel divides its work. 0 means one per available core. Results can
  // differ in their last bits between counts, and on the CPU depend on no other option.
  int threads = 0;
  Placement engine = Placement::kPooled;
  // How many threads may be busy at once, with branches or inside kernels, callers that wait in Run
  // included. 0 means `threads`.
  int workers = 0;
  // How many streams a GPU has for kernels, and how many threads the per-device engine has.
  int streams = 1;
  // The most bytes to take from the host, and again from the GPU, for tensors, weights, scratch
  // memory and cached blocks together. 0 means `memory_fraction` of what is free when the runtime
  // is made.
  size_t memory_limit = 0;
  double memory_fraction = Budget().fraction;

  // Nodes run there if it has a kernel for them. See OpenCuda().
  std::shared_ptr<GpuDriver> gpu;
  // Lets cuDNN and cuBLAS round fp32 operands to 11 significant bits.
  bool tf32 = false;
  // The most scratch memory that one cuDNN algorithm may ask for. 0 means a quarter of the limit.
  size_t workspace_limit = 0;

  // The seams. Null selects the production one.
  std::shared_ptr<Threading> threading;
  std::shared_ptr<RawMemory> memory;
  std::shared_ptr<KernelObserver> observer;
  std::shared_ptr<FileSystem> files;
};

// Owns the threads and memory that its sessions share. Thread-safe. Sessions, futures and eager
// tensors keep it working; when the last is dropped, on any thread, it is closed.
class Runtime {
 public:
  static absl::StatusOr<std::shared_ptr<Runtime>> Create(std::shared_ptr<const Registry> registry,
                                                         RuntimeOptions options = {});

  // Closes the engine, and returns cached memory. Later work is refused; results stay valid.
  void Close(Unfinished unfinished = Unfinished::kCancel);
  // Returns cached memory to the host and to the GPU.
  void Trim() const;

  int threads() const { return engine_->pool().threads(); }
  // Of the host. A GPU has an allocator of its own.
  MemoryStats memory_stats() const { return allocator()->stats(); }

  Gpu* gpu() const { return facilities_->gpu.get(); }
  Engine& engine() const { return *engine_; }
  const std::shared_ptr<const Facilities>& facilities() const { return facilities_; }
  const std::shared_ptr<Allocator>& allocator() const { return facilities_->allocator; }
  Environment environment() const { return facilities_->environment(); }

 private:
  Runtime() = default;

  std::shared_ptr<const Facilities> facilities_;
  std::shared_ptr<Engine> engine_;
};

}  // namespace temper
