#include "runtime/gpu/ordered_pool.h"

#include <algorithm>
#include <utility>

namespace temper {
namespace {

class DriverMemory final : public RawMemory {
 public:
  DriverMemory(GpuDriver& driver, GpuDriver::Memory memory) : driver_(driver), memory_(memory) {}

  absl::StatusOr<std::byte*> Allocate(size_t bytes, size_t /*alignment*/) override {
    return driver_.Allocate(memory_, std::max<size_t>(bytes, 1));
  }
  // Freeing fails after a device error and at exit, when the driver has freed everything anyway.
  void Free(std::byte* block, size_t /*bytes*/) override {
    driver_.Free(memory_, block).IgnoreError();
  }
  bool blocks_are_reusable() const override { return driver_.blocks_are_reusable(); }
  absl::StatusOr<MemoryInfo> Info() const override { return driver_.Info(); }

 private:
  GpuDriver& driver_;
  const GpuDriver::Memory memory_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<OrderedPool>> OrderedPool::Create(
    GpuDriver& driver, GpuDriver::Memory memory, GpuStreams& streams,
    const std::shared_ptr<Threading>& threading, Budget budget, size_t max_retired_bytes,
    const Tuning& tuning) {
  ABSL_ASSIGN_OR_RETURN(
      std::shared_ptr<Allocator> allocator,
      Allocator::Create(std::make_shared<DriverMemory>(driver, memory), threading, budget, tuning));
  return std::unique_ptr<OrderedPool>(new OrderedPool(std::move(allocator), streams, *threading,
                                                      max_retired_bytes, tuning.retired_blocks));
}

OrderedPool::OrderedPool(std::shared_ptr<Allocator> allocator, GpuStreams& streams,
                         Threading& threading, size_t max_retired_bytes, size_t max_retired_blocks)
    : allocator_(std::move(allocator)),
      streams_(streams),
      // Under a tight budget, waiting for the oldest blocks comes before a shortage waits for all.
      max_retired_bytes_(std::min(max_retired_bytes, allocator_->limit_bytes() / 2)),
      max_retired_blocks_(max_retired_blocks),
      monitor_(threading.NewMonitor()) {}

absl::StatusOr<OrderedPool::Block> OrderedPool::Take(size_t bytes, std::optional<int> stream) {
  if (stream && allocator_->is_pooled()) {
    if (std::optional<Block> block = TakeRetired(bytes, *stream)) return *std::move(block);
  }
  RetireAtMost(max_retired_bytes_, max_retired_blocks_);
  absl::StatusOr<Buffer> memory = allocator_->Allocate(bytes, kVectorAlignment);
  if (absl::IsResourceExhausted(memory.status())) {
    RetireAtMost(0, 0);
    memory = allocator_->Allocate(bytes, kVectorAlignment);
  }
  ABSL_RETURN_IF_ERROR(memory.status());
  return Block{*std::move(memory)};
}

std::optional<OrderedPool::Block> OrderedPool::TakeRetired(size_t bytes, int stream) {
  const MonitorLock lock(*monitor_);
  const auto found = std::ranges::find_if(retired_, [&](const Block& block) {
    return block.memory.size == bytes && block.usage.IsOnlyOn(stream);
  });
  if (found == retired_.end()) return std::nullopt;
  Block block = std::move(*found);
  retired_.erase(found);
  return block;
}

void OrderedPool::Retire(Block block) {
  const MonitorLock lock(*monitor_);
  retired_.push_front(std::move(block));
}

std::optional<StreamClock> OrderedPool::Reclaim(size_t max_bytes, size_t max_blocks) {
  const MonitorLock lock(*monitor_);
  if (retired_.empty()) return std::nullopt;
  const StreamClock progress = streams_.Progress();
  retired_.remove_if([&](const Block& block) { return block.usage.HasEnded(progress); });
  std::optional<StreamClock> oldest;
  for (size_t bytes = 0, blocks = 0; const Block& block : retired_) {
    bytes += block.memory.size;
    if (++blocks <= max_blocks && bytes <= max_bytes) continue;
    Join(oldest ? *oldest : oldest.emplace(), block.usage.touched);
  }
  return oldest;
}

void OrderedPool::RetireAtMost(size_t max_bytes, size_t max_blocks) {
  const std::optional<StreamClock> oldest = Reclaim(max_bytes, max_blocks);
  if (!oldest) return;
  // After an error no work is running, so the blocks are free. The next download reports the error.
  streams_.Await(*oldest).IgnoreError();
  Reclaim(max_bytes, max_blocks);
}

void OrderedPool::Trim() {
  RetireAtMost(0, 0);
  allocator_->Trim();
}

}  // namespace temper
