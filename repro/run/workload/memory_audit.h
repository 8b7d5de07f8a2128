#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "repro/case/step.h"
#include "runtime/memory/allocator.h"
#include "sanitizers/reports/finding.h"
#include "sanitizers/seams/watched_seams.h"

namespace temper {

// A simple model of one runtime's memory, against which its pool is checked. It does not keep the
// pool alive.
class MemoryAudit {
 public:
  MemoryAudit(const CaseRuntime& settings, std::shared_ptr<WatchedMemory> device,
              std::weak_ptr<Allocator> pool);

  // These need the journal's lock. Begin and End stand around each call that a step makes to the
  // pool. Begin returns a ticket, by which HeldIfAlone gives the bytes that `alloc` steps hold, if
  // no other such call has been in progress since.
  int64_t Begin() { return ++begun_ == ended_ + 1 ? begun_ : -1; }
  void End() { ++ended_; }
  std::optional<size_t> HeldIfAlone(int64_t ticket) const {
    return ticket == begun_ ? std::optional(held_bytes_) : std::nullopt;
  }
  std::optional<Finding> Add(const Buffer& buffer, size_t bytes, size_t alignment);
  void Remove(const Buffer& buffer);
  // Whether no block is held, and an empty pool must find room for so much.
  bool MustFit(size_t bytes) const;
  // For a pool that holds these blocks and no others.
  std::optional<Finding> CheckTrimmed(const MemoryStats& stats) const;
  std::optional<Finding> CheckDescription(std::string_view live) const;

  // These hold at any time.
  int64_t device_bytes() const { return device_->held_bytes(); }
  std::optional<Finding> CheckLimit(size_t pools_limit_bytes) const;
  std::optional<Finding> CheckBudget() const;
  std::optional<Finding> CheckStats(const MemoryStats& stats, size_t held_bytes,
                                    bool exactly) const;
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
  size_t held_bytes_ = 0;
  int64_t held_blocks_ = 0;
  int64_t begun_ = 0;
  int64_t ended_ = 0;
};

}  // namespace temper
