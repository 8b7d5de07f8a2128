#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "runtime/base/process.h"
#include "runtime/gpu/ordered_pool.h"

namespace temper {

struct GpuOptions {
  int streams = 1;  // For kernels. There is one more for uploads, and one for downloads.
  Budget budget;
  size_t workspace_limit = 0;  // The most scratch memory of one kernel. 0 means budget / 4.
  bool tf32 = false;
  Tuning tuning;
  std::function<bool()> on_shortage;  // As for Allocator::OnShortage. May be null.
};

// A GPU with its streams and pools. Work is queued and returns at once; a download waits.
// Thread-safe. Buffers keep it alive, and may be dropped while work on them is queued.
class Gpu : public std::enable_shared_from_this<Gpu> {
 public:
  static absl::StatusOr<std::shared_ptr<Gpu>> Create(std::shared_ptr<GpuDriver> driver,
                                                     std::shared_ptr<Threading> threading,
                                                     GpuOptions options);

  // A copy to the host.
  struct Transfer {
    Buffer source;
    std::span<std::byte> destination;
  };

  // Returns the GPU on which the buffer lies, or null for the host.
  static Gpu* Of(const Buffer& buffer);

  // If a kernel writes the buffer first, pass its `stream`. The pool can then reuse a block that
  // only that stream is still working on.
  absl::StatusOr<Buffer> Allocate(size_t bytes, std::optional<int> stream = std::nullopt);
  // Returns a buffer for memory of this GPU that another owner lends, and on which no work is
  // queued. The last copy of the result waits for the work on it before it drops `lent`.
  Buffer Borrow(Buffer lent);
  // Queues a copy to the GPU. `source` may change as soon as this returns.
  absl::Status Upload(std::span<const std::byte> source, const Buffer& destination);
  // Copies each source once the work that writes it has ended. It waits once, unless the transfers
  // exceed Tuning::staged_bytes.
  absl::Status Download(std::span<const Transfer> transfers);
  // Queues a copy within the GPU, to the start of `destination`.
  absl::Status Copy(const Buffer& source, const Buffer& destination);
  // Calls `enqueue` to queue work on `stream`, ordered after the earlier work on these buffers.
  // Host buffers are ignored. `enqueue` must not allocate or drop a GPU buffer.
  absl::Status Submit(int stream, std::span<const Buffer* const> reads,
                      std::span<const Buffer* const> writes,
                      absl::FunctionRef<absl::Status(const GpuQueue&)> enqueue);

  absl::Status Synchronize() { return streams_.AwaitAll(); }
  // Returns the counts since the last call.
  GpuCounts TakeCounts() { return streams_.TakeCounts(); }
  // Waits for the queued work, and returns cached memory to the driver.
  void Trim();

  const GpuOptions& options() const { return options_; }
  // Null if the driver has none.
  GpuLibraries* libraries() const { return libraries_.get(); }
  GpuDriver& driver() const { return *driver_; }
  // The pool of GPU memory, for its statistics. It must not be kept beyond this object's life.
  const std::shared_ptr<Allocator>& allocator() const { return memory_->allocator(); }

 private:
  class Block;

  Gpu(std::shared_ptr<GpuDriver> driver, std::shared_ptr<Threading> threading, GpuOptions options);
  ~Gpu();
  absl::Status Start();

  int upload_stream() const { return options_.streams; }
  int download_stream() const { return options_.streams + 1; }
  // Queues a copy between `staging` and the part of `buffer` from `offset` on.
  absl::Status CopyPiece(GpuDriver::Memory to, OrderedPool::Block& staging, const Buffer& buffer,
                         size_t offset);

  const std::shared_ptr<GpuDriver> driver_;
  const std::shared_ptr<Threading> threading_;
  GpuOptions options_;
  const ForkCheck fork_;
  std::unique_ptr<OrderedPool> memory_;
  std::unique_ptr<OrderedPool> staging_;
  GpuStreams streams_;
  std::unique_ptr<GpuLibraries> libraries_;
};

}  // namespace temper
