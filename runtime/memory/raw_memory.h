#pragma once

#include <cstddef>

#include "runtime/base/status.h"

namespace temper {

// How much memory a device has.
struct MemoryInfo {
  size_t total_bytes = 0;
  size_t free_bytes = 0;
};

// The memory seam, from which a pool takes its chunks. Give an implementation to
// RuntimeOptions::memory. It must be thread-safe, and is kept alive until its last block is freed.
class RawMemory {
 public:
  virtual ~RawMemory() = default;

  // Returns a block that is never null, even for 0 bytes, or ResourceExhausted. `alignment` is a
  // power of two up to 64.
  virtual absl::StatusOr<std::byte*> Allocate(size_t bytes, size_t alignment) = 0;
  // Takes a block back. `bytes` is the size that was requested.
  virtual void Free(std::byte* block, size_t bytes) = 0;
  // Returns whether the pool may cache and subdivide blocks. If not, each buffer is a separate
  // allocation, which is freed at once.
  virtual bool blocks_are_reusable() const = 0;
  // Asked once, when a pool without a limit in bytes is created. An error fails that creation.
  virtual absl::StatusOr<MemoryInfo> Info() const = 0;
};

}  // namespace temper
