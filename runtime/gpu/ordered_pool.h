#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <optional>

#include "runtime/gpu/gpu_streams.h"
#include "runtime/memory/allocator.h"

namespace temper {

// A pool for memory that streams use. A block may be given back while work on it is still queued,
// and is then called retired. If all that work is on one stream, that stream may reuse the block at
// once, since it runs in order. Any other user must wait until the work has ended. Thread-safe.
class OrderedPool {
 public:
  struct Block {
    Buffer memory;
    BlockUsage usage;
  };

  // Beyond `max_retired_bytes`, Take waits for the work on the oldest retired blocks.
  static absl::StatusOr<std::unique_ptr<OrderedPool>> Create(
      GpuDriver& driver, GpuDriver::Memory memory, GpuStreams& streams,
      const std::shared_ptr<Threading>& threading, Budget budget, size_t max_retired_bytes,
      const Tuning& tuning);

  // Returns a block for use on `stream`. Without a stream, the block has no queued work.
  absl::StatusOr<Block> Take(size_t bytes, std::optional<int> stream);
  void Retire(Block block);
  // Waits for the retired blocks, and returns idle chunks to the driver.
  void Trim();

  // The underlying pool, which counts retired blocks as live.
  const std::shared_ptr<Allocator>& allocator() const { return allocator_; }

 private:
  OrderedPool(std::shared_ptr<Allocator> allocator, GpuStreams& streams, Threading& threading,
              size_t max_retired_bytes, size_t max_retired_blocks);

  std::optional<Block> TakeRetired(size_t bytes, int stream);
  // Frees the retired blocks whose work has ended. Returns the work that must end too, for at most
  // so much to stay retired. That is nothing if the limits hold already.
  std::optional<StreamClock> Reclaim(size_t max_bytes, size_t max_blocks);
  // Reclaims, and waits for that work.
  void RetireAtMost(size_t max_bytes, size_t max_blocks);

  const std::shared_ptr<Allocator> allocator_;
  GpuStreams& streams_;
  const size_t max_retired_bytes_;
  const size_t max_retired_blocks_;
  const std::unique_ptr<Monitor> monitor_;
  std::list<Block> retired_ ABSL_GUARDED_BY(*monitor_);  // The latest comes first.
};

}  // namespace temper
