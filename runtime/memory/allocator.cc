#include "runtime/memory/allocator.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <utility>

#include "runtime/base/process.h"
#include "runtime/base/threading.h"
#include "runtime/base/tuning_fields.h"
#include "runtime/memory/block_map.h"
#include "runtime/memory/poison.h"
#include "runtime/memory/system_memory.h"

namespace temper {
namespace {

constexpr size_t kDescribedBlocks = 3;  // Fixed: the length of a report.
// This is far above any machine's memory, and so far below the end of size_t that rounding is safe.
constexpr size_t kMaxLimitBytes = size_t{1} << 60;  // Fixed: by the width of size_t.

class PoolAllocator final : public Allocator {
 public:
  PoolAllocator(std::shared_ptr<RawMemory> memory, std::shared_ptr<Threading> threading,
                size_t limit_bytes, std::string_view setting, const Tuning& tuning);
  ~PoolAllocator() override { Trim(); }

  absl::StatusOr<Buffer> Allocate(size_t bytes, size_t alignment) override;
  void Trim() override;
  void OnShortage(std::function<bool()> free_some) override { free_some_ = std::move(free_some); }
  bool is_pooled() const override { return pooled_; }
  size_t limit_bytes() const override { return limit_bytes_; }
  MemoryStats stats() const override;
  std::string DescribeLive() const override;

 private:
  using Handle = BlockMap::Handle;

  absl::StatusOr<Buffer> NewBuffer(size_t bytes, size_t alignment);
  // Returns a block that counts as live until it is given to Release.
  absl::StatusOr<Handle> TakeBlock(size_t bytes, size_t alignment);
  // Returns a free block of at least `bytes`, and grows or trims the pool as needed.
  absl::StatusOr<Handle> FindRoom(size_t bytes, size_t alignment)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  // Returns a new chunk as one free block. An error without a message means that the budget, rather
  // than the device, has no room.
  absl::StatusOr<Handle> Grow(size_t bytes, size_t alignment)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  size_t ChunkBytesFor(size_t bytes) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  absl::Status OutOfMemoryError(size_t bytes, const absl::Status& cause) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  void Release(Handle block);
  void ShrinkQuarantine(size_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  void ReturnIdleChunks(size_t least = 0, size_t most = SIZE_MAX)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);

  const std::shared_ptr<RawMemory> memory_;
  const std::shared_ptr<Threading> threading_;
  const bool pooled_;
  const size_t limit_bytes_;
  const std::string_view setting_;  // For errors: the option that set the limit.
  const Tuning tuning_;
  const ForkCheck fork_;
  std::function<bool()> free_some_;
  const std::unique_ptr<Monitor> monitor_;
  BlockMap blocks_ ABSL_GUARDED_BY(*monitor_);
  // Under ASan, freed blocks wait here before reuse, so that a stale pointer hits poisoned memory.
  std::deque<Handle> quarantine_ ABSL_GUARDED_BY(*monitor_);
  size_t quarantined_bytes_ ABSL_GUARDED_BY(*monitor_) = 0;
  MemoryStats stats_ ABSL_GUARDED_BY(*monitor_);
};

}  // namespace

absl::StatusOr<Buffer> Buffer::OnHeap(size_t bytes) {
  const std::shared_ptr<RawMemory> heap = SystemMemory();
  ABSL_ASSIGN_OR_RETURN(std::byte* const block, heap->Allocate(bytes, alignof(std::max_align_t)));
  return Buffer{{block, [heap, bytes](std::byte* freed) { heap->Free(freed, bytes); }}, bytes};
}

absl::StatusOr<std::shared_ptr<Allocator>> Allocator::Create(std::shared_ptr<RawMemory> memory,
                                                             std::shared_ptr<Threading> threading,
                                                             Budget budget, const Tuning& tuning) {
  ABSL_RETURN_IF_ERROR(CheckTuning(tuning));
  if (!(budget.fraction > 0) || budget.fraction > 1)
    return Invalid("memory_fraction is ", budget.fraction, "; expected more than 0 and at most 1");
  if (memory == nullptr) memory = SystemMemory();
  if (threading == nullptr) threading = SystemThreading();
  const bool in_bytes = budget.bytes > 0;
  if (!in_bytes) {
    ABSL_ASSIGN_OR_RETURN(const MemoryInfo info, memory->Info());
    budget.bytes = static_cast<size_t>(budget.fraction * static_cast<double>(info.free_bytes));
  }
  return std::make_shared<PoolAllocator>(
      std::move(memory), std::move(threading), std::min(budget.bytes, kMaxLimitBytes),
      in_bytes ? "memory_limit (--memory-limit)"
               : "memory_fraction (--memory-fraction), or set memory_limit",
      tuning);
}

PoolAllocator::PoolAllocator(std::shared_ptr<RawMemory> memory,
                             std::shared_ptr<Threading> threading, size_t limit_bytes,
                             std::string_view setting, const Tuning& tuning)
    : memory_(std::move(memory)),
      threading_(std::move(threading)),
      pooled_(memory_->blocks_are_reusable()),
      limit_bytes_(limit_bytes),
      setting_(setting),
      tuning_(tuning),
      monitor_(threading_->NewMonitor()),
      stats_{.limit_bytes = limit_bytes} {}

absl::StatusOr<Buffer> PoolAllocator::Allocate(size_t bytes, size_t alignment) {
  ABSL_RETURN_IF_ERROR(fork_.status());
  if (!std::has_single_bit(alignment) || alignment > kVectorAlignment)
    return Invalid("the alignment is ", alignment, "; expected a power of two up to ",
                   kVectorAlignment);
  absl::StatusOr<Buffer> buffer = NewBuffer(bytes, alignment);
  if (buffer.ok() || bytes > limit_bytes_ || free_some_ == nullptr || !free_some_()) return buffer;
  return NewBuffer(bytes, alignment);
}

absl::StatusOr<Buffer> PoolAllocator::NewBuffer(size_t bytes, size_t alignment) {
  ABSL_ASSIGN_OR_RETURN(const Handle block, TakeBlock(bytes, alignment));
  // The lock must not be held here: a shared_ptr that runs out of heap calls its deleter.
  auto owner = std::static_pointer_cast<PoolAllocator>(shared_from_this());
  return Buffer{
      {block->data, [self = std::move(owner), block](std::byte*) { self->Release(block); }}, bytes};
}

absl::StatusOr<PoolAllocator::Handle> PoolAllocator::TakeBlock(size_t bytes, size_t alignment) {
  const MonitorLock lock(*monitor_);
  if (bytes > limit_bytes_) return OutOfMemoryError(bytes, absl::OkStatus());
  const size_t padded = pooled_ ? AlignUp(std::max<size_t>(bytes, 1)) : bytes;
  const absl::StatusOr<Handle> room = FindRoom(padded, pooled_ ? kVectorAlignment : alignment);
  if (!room.ok()) return OutOfMemoryError(bytes, room.status());
  const Handle block = *room;
  blocks_.Take(block, padded + kRedZoneBytes);
  block->requested = bytes;
  block->stack_marker = NewStackMarker();
  Unpoison(block->data, bytes);
  stats_.live_bytes += bytes;
  stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
  return block;
}

absl::StatusOr<PoolAllocator::Handle> PoolAllocator::FindRoom(size_t bytes, size_t alignment) {
  if (!pooled_) return Grow(bytes, alignment);
  const size_t chunk_bytes = ChunkBytesFor(bytes + kRedZoneBytes);
  // A small, long-lived block would keep a large idle chunk from serving the next large request.
  const auto suits = [&](const std::optional<Handle>& fit) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return fit && (!blocks_.IsWholeChunk(*fit) ||
                   (*fit)->bytes <= tuning_.idle_chunk_factor * chunk_bytes);
  };
  if (const std::optional<Handle> fit = blocks_.BestFit(bytes + kRedZoneBytes); suits(fit))
    return *fit;

  // As shapes grow, each run needs a slightly larger block than the last, which can serve in its
  // place from then on.
  if (std::cmp_greater(chunk_bytes, tuning_.max_chunk_bytes))
    ReturnIdleChunks(chunk_bytes / 2, chunk_bytes);
  const size_t peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes + bytes);
  if (stats_.reserved_bytes + chunk_bytes <=
      tuning_.reserve_factor * peak_bytes + tuning_.slack_bytes) {
    if (absl::StatusOr<Handle> chunk = Grow(chunk_bytes, alignment); chunk.ok()) return chunk;
  }
  // The pool is at its limit, or holds much more than its peak. So it reuses the quarantined
  // blocks, or else gives idle chunks back and asks the device for no more than is needed.
  ShrinkQuarantine(0);
  if (const std::optional<Handle> fit = blocks_.BestFit(bytes); suits(fit)) return *fit;
  ReturnIdleChunks();
  if (const std::optional<Handle> fit = blocks_.BestFit(bytes)) return *fit;
  const bool has_room = stats_.reserved_bytes + bytes + kRedZoneBytes <= limit_bytes_;
  return Grow(has_room ? bytes + kRedZoneBytes : bytes, alignment);
}

size_t PoolAllocator::ChunkBytesFor(size_t bytes) const {
  const size_t grown = PercentOf(stats_.reserved_bytes, tuning_.chunk_growth_percent);
  const size_t shared =
      std::min<size_t>(std::max<size_t>(grown, tuning_.min_chunk_bytes), tuning_.max_chunk_bytes);
  // One small block keeps a whole chunk alive, so under a tight limit the chunks must be small.
  return std::max(bytes, AlignUp(std::min(shared, limit_bytes_ / tuning_.chunks_per_budget)));
}

absl::StatusOr<PoolAllocator::Handle> PoolAllocator::Grow(size_t bytes, size_t alignment) {
  if (stats_.reserved_bytes + bytes > limit_bytes_) return absl::OutOfRangeError("");
  ABSL_ASSIGN_OR_RETURN(std::byte* const data, memory_->Allocate(bytes, alignment));
  Poison(data, bytes);
  stats_.reserved_bytes += bytes;
  ++stats_.device_allocations;
  return blocks_.AddChunk(data, bytes);
}

absl::Status PoolAllocator::OutOfMemoryError(size_t bytes, const absl::Status& cause) const {
  const size_t free_bytes = limit_bytes_ - stats_.live_bytes;
  std::string text = absl::StrCat("out of memory: requested ", bytes, " bytes with ", free_bytes,
                                  " free of a limit of ", limit_bytes_);
  if (!cause.message().empty()) {
    absl::StrAppend(&text, ", but ", cause.message(), "; free some memory, or lower ", setting_);
  } else {
    absl::StrAppend(&text, bytes <= free_bytes ? ", but not in one piece" : "", "; raise ",
                    setting_);
  }
  return WithReason(WithDetails(absl::ResourceExhaustedError(text), DetailsOf(cause)),
                    reasons::kMemoryLimit);
}

void PoolAllocator::Release(Handle block) {
  if (fork_.inherited()) return;
  const MonitorLock lock(*monitor_);
  stats_.live_bytes -= std::exchange(block->requested, 0);
  block->stack_marker.reset();
  Poison(block->data, block->bytes);
  if (kPoisoning && pooled_) {
    ShrinkQuarantine(tuning_.quarantine_bytes);
    quarantine_.push_back(block);
    quarantined_bytes_ += block->bytes;
    return;
  }
  blocks_.Free(block);
  if (!pooled_) ReturnIdleChunks();
}

void PoolAllocator::ShrinkQuarantine(size_t bytes) {
  for (; quarantined_bytes_ > bytes; quarantine_.pop_front()) {
    quarantined_bytes_ -= quarantine_.front()->bytes;
    blocks_.Free(quarantine_.front());
  }
}

void PoolAllocator::ReturnIdleChunks(size_t least, size_t most) {
  for (const std::span<std::byte> chunk : blocks_.RemoveIdleChunks(least, most)) {
    Unpoison(chunk.data(), chunk.size());
    memory_->Free(chunk.data(), chunk.size());
    stats_.reserved_bytes -= chunk.size();
  }
}

void PoolAllocator::Trim() {
  if (fork_.inherited()) return;
  const MonitorLock lock(*monitor_);
  ShrinkQuarantine(0);
  ReturnIdleChunks();
}

MemoryStats PoolAllocator::stats() const {
  if (fork_.inherited()) return {};
  const MonitorLock lock(*monitor_);
  MemoryStats stats = stats_;
  stats.largest_free_bytes = blocks_.largest_free_bytes();
  return stats;
}

std::string PoolAllocator::DescribeLive() const {
  if (fork_.inherited()) return "";
  const MonitorLock lock(*monitor_);
  std::string text;
  for (size_t described = 0; const BlockMap::Block& block : blocks_.blocks()) {
    if (block.requested == 0) continue;
    if (++described > kDescribedBlocks) break;
    absl::StrAppend(&text, "a block of ", block.requested, " bytes");
    absl::StrAppend(&text, block.stack_marker != nullptr
                               ? ", allocated at:\n" + StackOf(block.stack_marker.get())
                               : "\n");
  }
  return text;
}

}  // namespace temper
