#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "runtime/base/status.h"
#include "runtime/base/tuning.h"

// Buffers, and the pool from which a runtime takes them. Most programs only pass a runtime's
// allocator on, so that weights count in its budget:
//
//   ABSL_ASSIGN_OR_RETURN(Graph graph, LoadModel(path, runtime->allocator().get()));
//
// docs/memory.md describes the pool.
namespace temper {

class GpuBlock;   // Internal.
class RawMemory;  // runtime/memory/raw_memory.h
class Threading;  // runtime/base/threading.h

// The alignment of pooled blocks, scratch memory and packed weights. A tensor needs only that of
// its element type.
inline constexpr size_t kVectorAlignment = 64;  // Fixed: the size of the widest vector.

// Rounds up to a multiple of kVectorAlignment.
constexpr size_t AlignUp(size_t bytes) {
  return (bytes + kVectorAlignment - 1) / kVectorAlignment * kVectorAlignment;
}

// Views bytes as characters, without copying.
inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Shared ownership of `size` bytes at `data`. The last copy frees them, on whichever thread drops
// it. To lend memory of your own, give `data` a deleter that suits it.
struct Buffer {
  // Returns uninitialized host memory that counts in no runtime's budget, or ResourceExhausted.
  static absl::StatusOr<Buffer> OnHeap(size_t bytes);

  // Empty if the buffer has no data, as after a move.
  std::span<std::byte> bytes() const { return {data.get(), data != nullptr ? size : 0}; }
  // Returns a buffer that shares `length` bytes from `offset` on, which must lie within this one.
  Buffer Part(size_t offset, size_t length) const {
    return {{data, data.get() + offset}, length, gpu_block};
  }

  std::shared_ptr<std::byte> data;
  size_t size = 0;
  // Only a runtime sets this. The bytes then lie on its GPU, where the host cannot touch them.
  GpuBlock* gpu_block = nullptr;
};

// The most memory that a pool may take from its device.
struct Budget {
  size_t bytes = 0;
  // If `bytes` is 0, the budget is this share of the memory that is free when the pool is created.
  double fraction = 0.9;
};

// The state of a pool at one moment.
struct MemoryStats {
  size_t live_bytes = 0;           // The sum of the requested sizes of all live buffers.
  size_t peak_bytes = 0;           // The highest `live_bytes` so far.
  size_t reserved_bytes = 0;       // What the pool has taken from the device, live or cached.
  size_t largest_free_bytes = 0;   // The largest cached block.
  size_t limit_bytes = 0;          // The budget, which bounds `reserved_bytes`.
  int64_t device_allocations = 0;  // How many times the pool has grown.
};

// A best-fit pool of one device's memory, which grows on demand within a budget. Thread-safe.
// Buffers keep their allocator alive, so it may be dropped before them.
//
// Programs do not derive from this class. To supply other memory, implement RawMemory.
class Allocator : public std::enable_shared_from_this<Allocator> {
 public:
  // Returns an empty pool over `memory`. Null selects the heap, or the system's threads. Fails with
  // InvalidArgument unless the budget's fraction is above 0 and at most 1 and `tuning` is in range,
  // and with the error of `memory` if that cannot say how much is free.
  static absl::StatusOr<std::shared_ptr<Allocator>> Create(std::shared_ptr<RawMemory> memory,
                                                           std::shared_ptr<Threading> threading,
                                                           Budget budget = {},
                                                           const Tuning& tuning = {});
  virtual ~Allocator() = default;

  // Returns a buffer with unspecified contents. The pool stays usable after any of these errors:
  //   ResourceExhausted, reasons::kMemoryLimit   the budget or the device has no room
  //   InvalidArgument                            `alignment` is no power of two up to 64
  //   FailedPrecondition, reasons::kForked       the pool was inherited through fork
  virtual absl::StatusOr<Buffer> Allocate(size_t bytes, size_t alignment) = 0;
  // Gives cached memory back to the device, as far as no live buffer lies in the same chunk.
  virtual void Trim() = 0;

  // For a runtime's own use, before the first allocation. `free_some` is called without the pool's
  // lock when there is no room. If it returns true, the allocation is tried once more.
  virtual void OnShortage(std::function<bool()> free_some) = 0;

  // False if every buffer is a separate allocation from the device, which must not be subdivided.
  virtual bool is_pooled() const = 0;
  // The budget in bytes, which never changes.
  virtual size_t limit_bytes() const = 0;
  // Returns all the figures as of one moment, or zeros for a pool that was inherited through fork.
  virtual MemoryStats stats() const = 0;
  // Describes the first few live buffers, for a report of a leak. Under ASan it includes the stack
  // that allocated each.
  virtual std::string DescribeLive() const = 0;
};

}  // namespace temper
