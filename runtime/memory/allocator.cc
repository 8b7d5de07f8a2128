#include "runtime/memory/allocator.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <utility>

namespace temper {

Allocator::Allocator(std::shared_ptr<RawMemory> memory, std::shared_ptr<Threading> threading,
                     size_t limit_bytes)
    : memory_(std::move(memory)),
      threading_(std::move(threading)),
      limit_bytes_(limit_bytes == 0 ? memory_->capacity_bytes() : limit_bytes),
      monitor_(threading_->NewMonitor()) {}

Allocator::~Allocator() { Trim(); }

absl::StatusOr<Buffer> Allocator::Allocate(size_t bytes, size_t alignment) {
  ABSL_RETURN_IF_ERROR(fork_.status());
  const MonitorLock lock(*monitor_);
  ABSL_ASSIGN_OR_RETURN(const Block block, Acquire(bytes, alignment));
  stats_.live_bytes += block.bytes;
  stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
  // The tail of a larger, reused block stays poisoned.
  ASAN_UNPOISON_MEMORY_REGION(block.data, bytes);
  return Buffer{
      {block.data, [self = shared_from_this(), block](std::byte*) { self->Release(block); }},
      bytes};
}

absl::StatusOr<Allocator::Block> Allocator::Acquire(size_t bytes, size_t alignment) {
  if (const auto fit = cache_.lower_bound(bytes); fit != cache_.end() && fit->first <= 2 * bytes) {
    const Block block{fit->second, fit->first};
    cache_.erase(fit);
    stats_.cached_bytes -= block.bytes;
    return block;
  }
  const size_t free_bytes = limit_bytes_ - stats_.live_bytes;
  if (bytes > free_bytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "out of memory: requested ", bytes, " bytes with ", free_bytes, " free of a limit of ",
        limit_bytes_, "; raise memory_limit (--memory-limit)"));
  }
  // Ever-changing sizes would otherwise grow the cache up to the limit.
  if (stats_.cached_bytes > std::min(free_bytes - bytes, 2 * stats_.peak_bytes)) DropCache();
  // A cached block must suit any later request.
  ABSL_ASSIGN_OR_RETURN(
      std::byte* const data,
      memory_->Allocate(bytes, memory_->blocks_are_reusable() ? kVectorAlignment : alignment));
  return Block{data, bytes};
}

void Allocator::Release(Block block) {
  if (fork_.inherited()) return;
  const MonitorLock lock(*monitor_);
  stats_.live_bytes -= block.bytes;
  if (!memory_->blocks_are_reusable()) {
    memory_->Free(block.data, block.bytes);
    return;
  }
  ASAN_POISON_MEMORY_REGION(block.data, block.bytes);
  // In front of its equals: the block freed last is the likeliest to be in the CPU's cache.
  cache_.emplace_hint(cache_.lower_bound(block.bytes), block.bytes, block.data);
  stats_.cached_bytes += block.bytes;
}

void Allocator::Trim() {
  if (fork_.inherited()) return;
  const MonitorLock lock(*monitor_);
  DropCache();
}

void Allocator::DropCache() {
  for (const auto& [bytes, data] : cache_) {
    ASAN_UNPOISON_MEMORY_REGION(data, bytes);
    memory_->Free(data, bytes);
  }
  cache_.clear();
  stats_.cached_bytes = 0;
}

MemoryStats Allocator::stats() const {
  if (fork_.inherited()) return {};
  const MonitorLock lock(*monitor_);
  return stats_;
}

}  // namespace temper
