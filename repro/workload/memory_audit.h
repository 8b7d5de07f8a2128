#pragma once

#include <map>
#include <memory>
#include <optional>

#include "repro/case/step.h"
#include "runtime/memory/allocator.h"
#include "sanitizers/finding.h"
#include "sanitizers/watched_seams.h"

namespace temper {

// A simple model of one runtime's memory, against which its pool is checked. It does not keep the
// pool alive.
class MemoryAudit {
 public:
  MemoryAudit(const CaseRuntime& settings, std::shared_ptr<WatchedMemory> device,
              std::weak_ptr<Allocator> pool);

  // Of the buffers that `alloc` steps hold. These need the journal's lock.
  std::optional<Finding> Add(const Buffer& buffer, size_t bytes, size_t alignment);
  void Remove(const Buffer& buffer);

  // These hold at any time.
  std::optional<Finding> CheckBudget() const;
  std::optional<Finding> CheckStats(const MemoryStats& stats, size_t held_bytes) const;
  // Once everything has been dropped.
  std::optional<Finding> CheckEmpty() const;
  // For a pool that holds nothing live, and no fault is to come: all of the budget is there to
  // take.
  std::optional<Finding> CheckRecovered(Allocator& pool) const;

 private:
  const size_t limit_bytes_;
  const std::shared_ptr<WatchedMemory> device_;
  const std::weak_ptr<Allocator> pool_;
  std::map<const std::byte*, size_t> buffers_;
};

}  // namespace temper
