#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>

#include "runtime/memory/raw_memory.h"

namespace temper {

// Which end of each block touches an inaccessible page.
enum class GuardSide : uint8_t { kEnd, kStart };

// Raw memory that gives every block its own pages between two inaccessible guard pages, so that
// overruns fault even in JIT code, which ASan cannot see. A block touches one guard page; the
// unused bytes at its other end are poisoned for ASan. A freed block stays inaccessible for a
// while. Thread-safe.
class GuardedMemory final : public RawMemory {
 public:
  explicit GuardedMemory(GuardSide side) : side_(side) {}
  ~GuardedMemory() override;

  absl::StatusOr<std::byte*> Allocate(size_t bytes, size_t alignment) override;
  void Free(std::byte* block, size_t bytes) override;
  bool blocks_are_reusable() const override { return false; }
  absl::StatusOr<MemoryInfo> Info() const override;

  // Changes the protection of the whole block that holds `address`. Does nothing if no block holds
  // it.
  void SetWritable(const std::byte* address, bool writable);

 private:
  // The accessible pages of a block. A guard page lies on either side.
  struct Pages {
    size_t bytes;
    bool writable;
  };
  using Blocks = std::map<std::byte*, Pages, std::less<>>;

  // Returns pages that are not accessible yet, between two guard pages, or null if the system has
  // none.
  std::byte* TakePages(size_t bytes);
  Blocks::iterator Find(const std::byte* address);

  const GuardSide side_;
  std::mutex mutex_;
  Blocks blocks_;
  // Freed pages by size, the oldest first. Reusing them saves the page faults.
  std::map<size_t, std::deque<std::byte*>> spare_;
};

}  // namespace temper
