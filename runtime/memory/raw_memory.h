#pragma once

#include <cstddef>

#include "runtime/base/status.h"

namespace temper {

struct MemoryInfo {
  size_t total_bytes = 0;
  size_t free_bytes = 0;
};

// The memory seam: where a device's bytes come from. Thread-safe.
class RawMemory {
 public:
  virtual ~RawMemory() = default;

  // `alignment` is a power of two up to 64. The result is never null, even for 0 bytes.
  virtual absl::StatusOr<std::byte*> Allocate(size_t bytes, size_t alignment) = 0;
  // `bytes` is what was asked for.
  virtual void Free(std::byte* block, size_t bytes) = 0;
  // Whether a freed block may be kept for another request, and a block be divided.
  virtual bool blocks_are_reusable() const = 0;
  virtual absl::StatusOr<MemoryInfo> Info() const = 0;
};

}  // namespace temper
