#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "repro/case/case_runtime.h"
#include "runtime/memory/allocator.h"
#include "sanitizers/reports/finding.h"
#include "sanitizers/seams/watched_seams.h"

namespace temper {

// A simple model of one runtime's memory, against which its pool is checked. The model knows the
// blocks that `alloc` steps hold, and does not keep the pool alive.
class MemoryAudit {
 public:
  MemoryAudit(const CaseRuntime& settings, std::shared_ptr<WatchedMemory> device,
              std::weak_ptr<Allocator> pool);

  // The functions from here to CheckDescription need the journal's lock.

  // A step calls Begin before each call to the pool, and End after it. Begin returns a ticket.
  int64_t Begin() { return ++begun_ == ended_ + 1 ? begun_ : -1; }
  void End() { ++ended_; }
  // Returns the bytes that steps hold, unless another step's call has overlapped the ticket's.
  std::optional<size_t> HeldIfAlone(int64_t ticket) const {
    return ticket == begun_ ? std::optional(held_bytes_) : std::nullopt;
  }
  // Records a new block, and checks its size, its alignment and that it overlaps no other.
  std::optional<Finding> Add(const Buffer& buffer, size_t bytes, size_t alignment);
  void Remove(const Buffer& buffer);
  // Whether no block is held, and an empty pool has room for `bytes`.
  bool MustFit(size_t bytes) const;
  // These two are for a pool that holds the recorded blocks and no others. `live` is the text of
  // Allocator::DescribeLive.
  std::optional<Finding> CheckTrimmed(const MemoryStats& stats) const;
  std::optional<Finding> CheckDescription(std::string_view live) const;

  // These four may be called at any time, without the lock.
  int64_t device_bytes() const { return device_->held_bytes(); }
  std::optional<Finding> CheckLimit(size_t pools_limit_bytes) const;
  // Checks that the pool has never taken more than its limit from the device.
  std::optional<Finding> CheckBudget() const;
  // The live bytes must be at least `held_bytes`, or `exactly` that.
  std::optional<Finding> CheckStats(const MemoryStats& stats, size_t held_bytes,
                                    bool exactly) const;

  // Checks that the pool is gone and has returned its memory. Call it after every handle is
  // dropped.
  std::optional<Finding> CheckEmpty() const;
  // Checks that the pool holds nothing live, and that its budget can be used again. Call it after
  // every handle is dropped and the faults have ended.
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
