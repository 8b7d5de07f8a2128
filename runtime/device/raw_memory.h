#pragma once

#include <cstddef>

#include "runtime/base/status.h"

namespace temper {

// The memory seam: where a device's bytes come from. Thread-safe.
class RawMemory {
 public:
  virtual ~RawMemory() = default;

  // `alignment` is a power of two up to 64. The result is never null, even for 0 bytes.
  virtual absl::StatusOr<std::byte*> Allocate(size_t bytes, size_t alignment) = 0;
  // `bytes` is what was asked for.
  virtual void Free(std::byte* block, size_t bytes) = 0;
  // Whether a freed block may be kept and handed out for another request.
  virtual bool blocks_are_reusable() const = 0;
  virtual size_t capacity_bytes() const = 0;
};

}  // namespace temper
