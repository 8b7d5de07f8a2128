#pragma once

#include <cstddef>
#include <map>
#include <memory>

#include "runtime/base/process.h"
#include "runtime/base/threading.h"
#include "runtime/device/raw_memory.h"
#include "runtime/memory/buffer.h"

namespace temper {

// What scratch memory and packed weights are aligned to. Tensors need only their element's size.
inline constexpr size_t kVectorAlignment = 64;

struct MemoryStats {
  size_t live_bytes = 0;
  size_t peak_bytes = 0;  // The most that was live at once.
  size_t cached_bytes = 0;
};

// Hands out a device's memory within a limit, and keeps freed blocks for reuse. Thread-safe.
// Buffers keep it alive, so it may be dropped before them.
class Allocator : public std::enable_shared_from_this<Allocator> {
 public:
  // A `limit_bytes` of 0 means the memory's capacity.
  Allocator(std::shared_ptr<RawMemory> memory, std::shared_ptr<Threading> threading,
            size_t limit_bytes);
  ~Allocator();

  // The contents are unspecified.
  absl::StatusOr<Buffer> Allocate(size_t bytes, size_t alignment);
  // Returns the cached blocks to the device.
  void Trim();
  MemoryStats stats() const;

 private:
  struct Block {
    std::byte* data;
    size_t bytes;
  };

  absl::StatusOr<Block> Acquire(size_t bytes, size_t alignment)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  void Release(Block block);
  void DropCache() ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);

  const std::shared_ptr<RawMemory> memory_;
  const std::shared_ptr<Threading> threading_;
  const size_t limit_bytes_;
  const ForkCheck fork_;
  const std::unique_ptr<Monitor> monitor_;
  std::multimap<size_t, std::byte*> cache_ ABSL_GUARDED_BY(*monitor_);
  MemoryStats stats_ ABSL_GUARDED_BY(*monitor_);
};

}  // namespace temper
