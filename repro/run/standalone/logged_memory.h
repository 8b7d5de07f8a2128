#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/memory/raw_memory.h"
#include "sanitizers/reports/finding.h"

// Devices that record what one pool asks of them.
namespace temper {

// The settings and the record of one device. The pool's lock orders the device's accesses to it.
struct DeviceLog {
  struct Request {
    size_t bytes;
    size_t alignment;
    size_t held_bytes;  // What the pool held when it asked.
    std::byte* block;   // Null if the device refused.
  };

  // Whether `address` lies in a block that the pool holds.
  bool Holds(const std::byte* address) const;

  size_t free_bytes = std::numeric_limits<size_t>::max() / 2;  // The device refuses to exceed this.
  uint64_t refusals = 0;                                       // So many next requests fail.

  std::vector<Request> requests;
  std::map<const std::byte*, size_t> blocks;
  size_t held_bytes = 0;
  size_t peak_bytes = 0;
  int info_calls = 0;
  std::optional<Finding> broken_rule;  // The first breach of RawMemory's contract, by either side.
};

// Returns `inner` with a log.
std::shared_ptr<RawMemory> LoggedMemory(std::shared_ptr<RawMemory> inner,
                                        std::shared_ptr<DeviceLog> log);

// Returns a device of `bytes` addresses, any access to which faults. Its blocks are adjacent, have
// no more than the alignment that was asked for, and are reused at once.
absl::StatusOr<std::shared_ptr<RawMemory>> UntouchableMemory(size_t bytes, bool pooled,
                                                             bool descending);

// Whether ASan would report an access to `address`. Without ASan, the answer is `otherwise`.
bool IsPoisonedOr(const std::byte* address, bool otherwise);

}  // namespace temper
