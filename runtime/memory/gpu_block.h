#pragma once

#include <span>

#include "runtime/memory/allocator.h"

namespace temper {

// What a tensor needs of the GPU memory in which it lies. Only Gpu derives from it. Thread-safe.
class GpuBlock {
 public:
  virtual ~GpuBlock() = default;
  // Waits for the queued work that writes the block. Returns the error of any work that has failed.
  virtual absl::Status AwaitWrites() = 0;
  // Waits likewise, and copies `part`, which lies in the block, to the host.
  virtual absl::Status Download(const Buffer& part, std::span<std::byte> destination) = 0;
};

}  // namespace temper
