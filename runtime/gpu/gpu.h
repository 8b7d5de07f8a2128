#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "runtime/gpu/ordered_pool.h"

namespace temper {

struct GpuOptions {
  int streams = 1;  // For kernels. Uploads and downloads have one more each.
  Budget budget;
  size_t workspace_limit = 0;  // Of one kernel. 0 means a quarter of the budget.
  bool tf32 = false;
};

// One stream, while a kernel queues its work there.
struct GpuQueue {
  absl::Status Launch(const ElementKernel& kernel, const ElementOperands& operands,
                      const void* params) const;

  GpuDriver& driver;
  GpuDriver::Stream handle;
  int stream;
};

// A GPU with its streams and pools. Work is queued and returns at once; only a download waits.
// Thread-safe. Buffers keep it alive, and may be dropped while work on them is queued.
class Gpu : public std::enable_shared_from_this<Gpu> {
 public:
  static absl::StatusOr<std::shared_ptr<Gpu>> Create(std::shared_ptr<GpuDriver> driver,
                                                     std::shared_ptr<Threading> threading,
                                                     GpuOptions options);

  // Whether the buffer is a GPU's, which the host cannot touch.
  static bool Holds(const Buffer& buffer);

  // `stream` is where it will be written first, if that is by a kernel.
  absl::StatusOr<Buffer> Allocate(size_t bytes, std::optional<int> stream = std::nullopt);
  // `source` may change as soon as this returns.
  absl::Status Upload(std::span<const std::byte> source, const Buffer& destination);
  absl::Status Download(const Buffer& source, std::span<std::byte> destination);
  // Buffers that are not a GPU's are passed over. `enqueue` may not allocate or drop any.
  absl::Status Submit(int stream, std::span<const Buffer* const> reads,
                      std::span<const Buffer* const> writes,
                      absl::FunctionRef<absl::Status(const GpuQueue&)> enqueue);

  absl::Status Synchronize() { return streams_.AwaitAll(); }
  // Waits for the queued work, and returns cached memory to the driver.
  void Trim();

  const GpuOptions& options() const { return options_; }
  // Null if the driver has none.
  GpuLibraries* libraries() const { return libraries_.get(); }
  // For its statistics. It must not outlive this object.
  const std::shared_ptr<Allocator>& allocator() const { return memory_->allocator(); }

 private:
  struct Owner;

  Gpu(std::shared_ptr<GpuDriver> driver, std::shared_ptr<Threading> threading, GpuOptions options);
  ~Gpu();
  absl::Status Start();

  int upload_stream() const { return options_.streams; }
  int download_stream() const { return options_.streams + 1; }
  // Queues a copy between `staging` and the part of `buffer` from `offset` on.
  absl::Status Copy(GpuDriver::Memory to, OrderedPool::Block& staging, const Buffer& buffer,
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
