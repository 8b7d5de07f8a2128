#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <string>

#include "runtime/base/process.h"
#include "runtime/base/threading.h"
#include "runtime/memory/block_map.h"
#include "runtime/memory/buffer.h"
#include "runtime/memory/raw_memory.h"

namespace temper {

// What pooled blocks, scratch memory and packed weights are aligned to. Tensors need only their
// element's size.
inline constexpr size_t kVectorAlignment = 64;

constexpr size_t AlignUp(size_t bytes) {
  return (bytes + kVectorAlignment - 1) / kVectorAlignment * kVectorAlignment;
}

// The most that a pool may take from its device.
struct Budget {
  size_t bytes = 0;
  double fraction = 0.9;  // If `bytes` is 0: of what is free when the pool is made.
};

struct MemoryStats {
  size_t live_bytes = 0;      // As requested.
  size_t peak_bytes = 0;      // The most that was live at once.
  size_t reserved_bytes = 0;  // Taken from the device, live or not.
  size_t largest_free_bytes = 0;
  size_t limit_bytes = 0;
  int64_t device_allocations = 0;
};

// A best-fit pool of one device's memory, which grows on demand within a budget. Thread-safe.
// Buffers keep it alive, so it may be dropped before them.
class Allocator : public std::enable_shared_from_this<Allocator> {
 public:
  static absl::StatusOr<std::shared_ptr<Allocator>> Create(std::shared_ptr<RawMemory> memory,
                                                           std::shared_ptr<Threading> threading,
                                                           Budget budget = {});
  ~Allocator();

  // The contents are unspecified. After a shortage it stays usable.
  absl::StatusOr<Buffer> Allocate(size_t bytes, size_t alignment);
  // Returns the chunks that hold nothing live to the device.
  void Trim();

  // If not, every buffer is an allocation of the device's own, and none may be divided.
  bool is_pooled() const { return pooled_; }
  size_t limit_bytes() const { return limit_bytes_; }
  MemoryStats stats() const;
  // The first few live blocks, with where each was allocated if ASan is on.
  std::string DescribeLive() const;

 private:
  using Handle = BlockMap::Handle;

  Allocator(std::shared_ptr<RawMemory> memory, std::shared_ptr<Threading> threading,
            size_t limit_bytes, std::string_view setting);

  // Both return a free block.
  absl::StatusOr<Handle> FindRoom(size_t bytes, size_t alignment)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  absl::StatusOr<Handle> Grow(size_t bytes, size_t alignment)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  size_t ChunkBytesFor(size_t bytes) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  absl::Status Shortage(size_t bytes, const absl::Status& cause) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  void Release(Handle block);
  void ShrinkQuarantine(size_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  void ReturnIdleChunks() ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);

  const std::shared_ptr<RawMemory> memory_;
  const std::shared_ptr<Threading> threading_;
  const bool pooled_;
  const size_t limit_bytes_;
  const std::string_view setting_;  // The one that gave the limit.
  const ForkCheck fork_;
  const std::unique_ptr<Monitor> monitor_;
  BlockMap blocks_ ABSL_GUARDED_BY(*monitor_);
  // Under ASan, freed blocks wait here, so that a stale pointer meets poison and not a new owner.
  std::deque<Handle> quarantine_ ABSL_GUARDED_BY(*monitor_);
  size_t quarantined_bytes_ ABSL_GUARDED_BY(*monitor_) = 0;
  MemoryStats stats_ ABSL_GUARDED_BY(*monitor_);
};

}  // namespace temper
