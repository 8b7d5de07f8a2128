#include "runtime/memory/allocator.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/memory/poison.h"

namespace temper {
namespace {

// Requests below the chunk size share a chunk. It grows with the pool, between these two.
constexpr size_t kMinChunkBytes = size_t{64} << 10;
constexpr size_t kMaxChunkBytes = size_t{2} << 20;
// The pool keeps idle chunks while it holds no more than twice its peak, plus this.
constexpr size_t kSlackBytes = size_t{1} << 20;
constexpr size_t kQuarantineBytes = size_t{1} << 20;
constexpr size_t kDescribedBlocks = 3;
// Far above any machine, and far enough below the end of size_t for rounding.
constexpr size_t kMaxLimitBytes = size_t{1} << 60;

}  // namespace

absl::StatusOr<std::shared_ptr<Allocator>> Allocator::Create(std::shared_ptr<RawMemory> memory,
                                                             std::shared_ptr<Threading> threading,
                                                             Budget budget) {
  if (!(budget.fraction > 0) || budget.fraction > 1)
    return Invalid("memory_fraction is ", budget.fraction, "; expected more than 0 and at most 1");
  const bool in_bytes = budget.bytes > 0;
  if (!in_bytes) {
    ABSL_ASSIGN_OR_RETURN(const MemoryInfo info, memory->Info());
    budget.bytes = static_cast<size_t>(budget.fraction * static_cast<double>(info.free_bytes));
  }
  return std::shared_ptr<Allocator>(
      new Allocator(std::move(memory), std::move(threading), std::min(budget.bytes, kMaxLimitBytes),
                    in_bytes ? "memory_limit (--memory-limit)"
                             : "memory_fraction (--memory-fraction), or set memory_limit"));
}

Allocator::Allocator(std::shared_ptr<RawMemory> memory, std::shared_ptr<Threading> threading,
                     size_t limit_bytes, std::string_view setting)
    : memory_(std::move(memory)),
      threading_(std::move(threading)),
      pooled_(memory_->blocks_are_reusable()),
      limit_bytes_(limit_bytes),
      setting_(setting),
      monitor_(threading_->NewMonitor()),
      stats_{.limit_bytes = limit_bytes} {}

Allocator::~Allocator() { Trim(); }

absl::StatusOr<Buffer> Allocator::Allocate(size_t bytes, size_t alignment) {
  ABSL_RETURN_IF_ERROR(fork_.status());
  if (!std::has_single_bit(alignment) || alignment > kVectorAlignment)
    return Invalid("the alignment is ", alignment, "; expected a power of two up to ",
                   kVectorAlignment);
  const MonitorLock lock(*monitor_);
  if (bytes > limit_bytes_) return Shortage(bytes, absl::OkStatus());
  const size_t padded = pooled_ ? AlignUp(std::max<size_t>(bytes, 1)) : bytes;
  const absl::StatusOr<Handle> room = FindRoom(padded, pooled_ ? kVectorAlignment : alignment);
  if (!room.ok()) return Shortage(bytes, room.status());
  const Handle block = *room;
  blocks_.Take(block, padded + kRedZoneBytes);
  block->requested = bytes;
  block->witness = NewWitness();
  Unpoison(block->data, bytes);
  stats_.live_bytes += bytes;
  stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
  return Buffer{
      {block->data, [self = shared_from_this(), block](std::byte*) { self->Release(block); }},
      bytes};
}

absl::StatusOr<Allocator::Handle> Allocator::FindRoom(size_t bytes, size_t alignment) {
  if (!pooled_) return Grow(bytes, alignment);
  const size_t chunk_bytes = ChunkBytesFor(bytes + kRedZoneBytes);
  // A small, long-lived block in a large idle chunk would keep all of it from the next large
  // request.
  const auto suits = [&](const std::optional<Handle>& fit) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return fit && (!blocks_.IsWholeChunk(*fit) || (*fit)->bytes <= 4 * chunk_bytes);
  };
  if (const std::optional<Handle> fit = blocks_.BestFit(bytes + kRedZoneBytes); suits(fit))
    return *fit;

  const size_t peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes + bytes);
  if (stats_.reserved_bytes + chunk_bytes <= 2 * peak_bytes + kSlackBytes) {
    if (absl::StatusOr<Handle> chunk = Grow(chunk_bytes, alignment); chunk.ok()) return chunk;
  }
  // Short of memory, or wasteful with it: use what the quarantine held, or else trim and ask for no
  // more than is needed.
  ShrinkQuarantine(0);
  if (const std::optional<Handle> fit = blocks_.BestFit(bytes); suits(fit)) return *fit;
  ReturnIdleChunks();
  if (const std::optional<Handle> fit = blocks_.BestFit(bytes)) return *fit;
  const bool has_room = stats_.reserved_bytes + bytes + kRedZoneBytes <= limit_bytes_;
  return Grow(has_room ? bytes + kRedZoneBytes : bytes, alignment);
}

size_t Allocator::ChunkBytesFor(size_t bytes) const {
  const size_t shared = std::clamp(stats_.reserved_bytes / 4, kMinChunkBytes, kMaxChunkBytes);
  // Under a tight limit, chunks that one small block keeps alive must not use it all up.
  return std::max(bytes, AlignUp(std::min(shared, limit_bytes_ / 16)));
}

absl::StatusOr<Allocator::Handle> Allocator::Grow(size_t bytes, size_t alignment) {
  if (stats_.reserved_bytes + bytes > limit_bytes_) return absl::OutOfRangeError("");
  ABSL_ASSIGN_OR_RETURN(std::byte* const data, memory_->Allocate(bytes, alignment));
  Poison(data, bytes);
  stats_.reserved_bytes += bytes;
  ++stats_.device_allocations;
  return blocks_.AddChunk(data, bytes);
}

absl::Status Allocator::Shortage(size_t bytes, const absl::Status& cause) const {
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

void Allocator::Release(Handle block) {
  if (fork_.inherited()) return;
  const MonitorLock lock(*monitor_);
  stats_.live_bytes -= std::exchange(block->requested, 0);
  block->witness.reset();
  Poison(block->data, block->bytes);
  if (kPoisoning && pooled_) {
    ShrinkQuarantine(kQuarantineBytes);
    quarantine_.push_back(block);
    quarantined_bytes_ += block->bytes;
    return;
  }
  blocks_.Give(block);
  if (!pooled_) ReturnIdleChunks();
}

void Allocator::ShrinkQuarantine(size_t bytes) {
  for (; quarantined_bytes_ > bytes; quarantine_.pop_front()) {
    quarantined_bytes_ -= quarantine_.front()->bytes;
    blocks_.Give(quarantine_.front());
  }
}

void Allocator::ReturnIdleChunks() {
  for (const std::span<std::byte> chunk : blocks_.RemoveIdleChunks()) {
    Unpoison(chunk.data(), chunk.size());
    memory_->Free(chunk.data(), chunk.size());
    stats_.reserved_bytes -= chunk.size();
  }
}

void Allocator::Trim() {
  if (fork_.inherited()) return;
  const MonitorLock lock(*monitor_);
  ShrinkQuarantine(0);
  ReturnIdleChunks();
}

MemoryStats Allocator::stats() const {
  if (fork_.inherited()) return {};
  const MonitorLock lock(*monitor_);
  MemoryStats stats = stats_;
  stats.largest_free_bytes = blocks_.largest_free_bytes();
  return stats;
}

std::string Allocator::DescribeLive() const {
  if (fork_.inherited()) return "";
  const MonitorLock lock(*monitor_);
  std::string text;
  for (size_t described = 0; const BlockMap::Block& block : blocks_.blocks()) {
    if (block.requested == 0) continue;
    if (++described > kDescribedBlocks) break;
    absl::StrAppend(&text, "a block of ", block.requested, " bytes");
    absl::StrAppend(&text, block.witness != nullptr
                               ? ", allocated at:\n" + StackOf(block.witness.get())
                               : "\n");
  }
  return text;
}

}  // namespace temper
