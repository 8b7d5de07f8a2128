#include "runtime/gpu/gpu.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"

#include "runtime/memory/gpu_block.h"

namespace temper {
namespace {

constexpr size_t kUnbounded = std::numeric_limits<size_t>::max();

}  // namespace

// What all copies and views of one GPU buffer share.
class Gpu::Block final : public GpuBlock {
 public:
  static Buffer MakeBuffer(std::shared_ptr<Gpu> gpu, OrderedPool::Block block, bool is_lent) {
    const auto shared = std::make_shared<Block>(std::move(gpu), std::move(block), is_lent);
    const Buffer& memory = shared->block_.memory;
    return {{shared, memory.data.get()}, memory.size, shared.get()};
  }
  // Returns null for a buffer on the host.
  static Block* Of(const Buffer& buffer) {
    return buffer.data != nullptr ? static_cast<Block*>(buffer.gpu_block) : nullptr;
  }

  Block(std::shared_ptr<Gpu> gpu, OrderedPool::Block block, bool is_lent)
      : gpu_(std::move(gpu)), block_(std::move(block)), is_lent_(is_lent) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() override {
    if (gpu_->fork_.inherited()) return;
    if (is_lent_) {
      // After an error no work is running.
      gpu_->streams_.Await(block_.usage.touched).IgnoreError();
    } else {
      gpu_->memory_->Retire(std::move(block_));
    }
  }

  absl::Status AwaitWrites() override {
    ABSL_RETURN_IF_ERROR(gpu_->fork_.status());
    // The owner of lent memory may go on to write it.
    return gpu_->streams_.Await(is_lent_ ? block_.usage.touched : block_.usage.written);
  }
  absl::Status Download(const Buffer& part, std::span<std::byte> destination) override {
    const Transfer transfer = {part, destination};
    return gpu_->Download({&transfer, 1});
  }

  Gpu* gpu() const { return gpu_.get(); }
  BlockUsage* usage() { return &block_.usage; }

 private:
  const std::shared_ptr<Gpu> gpu_;
  OrderedPool::Block block_;
  const bool is_lent_;
};

absl::Status GpuQueue::Launch(const ElementKernel& kernel, const ElementOperands& operands,
                              const void* params) const {
  const GpuCounts::Launch launch = {
      kernel.name, operands.count * operands.lanes,
      operands.elements > 0 ? operands.elements
                            : std::max(operands.in[0].elements(), operands.out[0].elements())};
  if (launch.elements_per_thread() > counts.least_parallel.elements_per_thread())
    counts.least_parallel = launch;
  // Clear the error that an earlier call on this thread left, which was reported already.
  driver.TakeLastError().IgnoreError();
  driver.Launch(kernel, operands, params, handle);
  return driver.TakeLastError();
}

absl::StatusOr<std::shared_ptr<Gpu>> Gpu::Create(std::shared_ptr<GpuDriver> driver,
                                                 std::shared_ptr<Threading> threading,
                                                 GpuOptions options) {
  // A forked child may not call the driver, even to release something.
  std::shared_ptr<Gpu> gpu(new Gpu(std::move(driver), std::move(threading), std::move(options)),
                           [](Gpu* unused) {
                             if (!unused->fork_.inherited()) delete unused;
                           });
  ABSL_RETURN_IF_ERROR(InContext(gpu->Start(), "starting the GPU"));
  KeepExitHookAheadOf("gpu");
  return gpu;
}

Gpu::Gpu(std::shared_ptr<GpuDriver> driver, std::shared_ptr<Threading> threading,
         GpuOptions options)
    : driver_(std::move(driver)),
      threading_(std::move(threading)),
      options_(std::move(options)),
      streams_(*driver_, *threading_) {}

Gpu::~Gpu() {
  streams_.AwaitAll().IgnoreError();
  const bool unloading = absl::IsFailedPrecondition(driver_->Info().status());
  if (unloading && libraries_ != nullptr) libraries_->Abandon();
}

absl::Status Gpu::Start() {
  using enum GpuDriver::Memory;
  ABSL_RETURN_IF_ERROR(streams_.Start(download_stream() + 1, upload_stream()));
  // The libraries are opened before the pool is sized, since their handles take GPU memory too.
  ABSL_ASSIGN_OR_RETURN(
      libraries_, driver_->OpenLibraries(streams_.handles().first(options_.streams), *threading_));
  if (libraries_ != nullptr) libraries_->SetTuning(options_.tuning);
  ABSL_ASSIGN_OR_RETURN(
      memory_, OrderedPool::Create(*driver_, kDevice, streams_, threading_, options_.budget,
                                   options_.tuning.retired_bytes, options_.tuning));
  ABSL_ASSIGN_OR_RETURN(staging_,
                        OrderedPool::Create(*driver_, kPinned, streams_, threading_, {kUnbounded},
                                            options_.tuning.staged_bytes, options_.tuning));
  if (options_.workspace_limit == 0) options_.workspace_limit = allocator()->limit_bytes() / 4;
  return absl::OkStatus();
}

Gpu* Gpu::Of(const Buffer& buffer) {
  const Block* const block = Block::Of(buffer);
  return block != nullptr ? block->gpu() : nullptr;
}

absl::StatusOr<Buffer> Gpu::Allocate(size_t bytes, std::optional<int> stream) {
  ABSL_RETURN_IF_ERROR(fork_.status());
  absl::StatusOr<OrderedPool::Block> taken = memory_->Take(bytes, stream);
  if (HasReason(taken.status(), reasons::kMemoryLimit) && options_.on_shortage != nullptr &&
      options_.on_shortage())
    taken = memory_->Take(bytes, stream);
  ABSL_ASSIGN_OR_RETURN(OrderedPool::Block block, InContext(std::move(taken), "the GPU"));
  return Block::MakeBuffer(shared_from_this(), std::move(block), /*is_lent=*/false);
}

Buffer Gpu::Borrow(Buffer lent) {
  return Block::MakeBuffer(shared_from_this(), {std::move(lent)}, /*is_lent=*/true);
}

absl::Status Gpu::CopyPiece(GpuDriver::Memory to, OrderedPool::Block& staging, const Buffer& buffer,
                            size_t offset) {
  struct End {
    std::byte* data;
    BlockUsage* usage;
  };
  const bool uploads = to == GpuDriver::Memory::kDevice;
  End source{staging.memory.data.get(), &staging.usage};
  End destination{buffer.data.get() + offset, Block::Of(buffer)->usage()};
  if (!uploads) std::swap(source, destination);
  const int stream = uploads ? upload_stream() : download_stream();
  return streams_.Submit(
      stream, {&source.usage, 1}, {&destination.usage, 1}, [&](const GpuQueue& queue) {
        GpuCounts::Transfers& transfers = uploads ? queue.counts.uploads : queue.counts.downloads;
        transfers.count += offset == 0 ? 1 : 0;
        transfers.bytes += static_cast<int64_t>(staging.memory.size);
        return driver_->Copy(to, destination.data, source.data, staging.memory.size, queue.handle);
      });
}

absl::Status Gpu::Upload(std::span<const std::byte> source, const Buffer& destination) {
  ABSL_RETURN_IF_ERROR(fork_.status());
  const size_t piece_bytes = options_.tuning.transfer_piece_bytes;
  for (size_t offset = 0; offset < source.size(); offset += piece_bytes) {
    const auto piece = source.subspan(offset, std::min(piece_bytes, source.size() - offset));
    ABSL_ASSIGN_OR_RETURN(OrderedPool::Block staging, staging_->Take(piece.size(), std::nullopt));
    const absl::Cleanup retire = [&] { staging_->Retire(std::move(staging)); };
    std::ranges::copy(piece, staging.memory.data.get());
    ABSL_RETURN_IF_ERROR(CopyPiece(GpuDriver::Memory::kDevice, staging, destination, offset));
  }
  return absl::OkStatus();
}

absl::Status Gpu::Download(std::span<const Transfer> transfers) {
  ABSL_RETURN_IF_ERROR(fork_.status());
  std::vector<std::pair<OrderedPool::Block, std::byte*>> pieces;  // Each with its destination.
  size_t staged_bytes = 0;
  const auto retire = [&] {
    for (auto& [staging, destination] : pieces) staging_->Retire(std::move(staging));
    pieces.clear();
    staged_bytes = 0;
  };
  const absl::Cleanup retire_the_rest = retire;
  const auto deliver = [&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(streams_.Await(pieces.back().first.usage.written));
    for (const auto& [staging, destination] : pieces)
      std::ranges::copy(staging.memory.bytes(), destination);
    retire();
    return absl::OkStatus();
  };
  const Tuning& tuning = options_.tuning;
  for (const auto& [source, destination] : transfers) {
    for (size_t offset = 0; offset < destination.size(); offset += tuning.transfer_piece_bytes) {
      const size_t bytes =
          std::min<size_t>(tuning.transfer_piece_bytes, destination.size() - offset);
      ABSL_ASSIGN_OR_RETURN(OrderedPool::Block staging, staging_->Take(bytes, std::nullopt));
      pieces.emplace_back(std::move(staging), &destination[offset]);
      ABSL_RETURN_IF_ERROR(
          CopyPiece(GpuDriver::Memory::kPinned, pieces.back().first, source, offset));
      staged_bytes += bytes;
      if (std::cmp_greater(staged_bytes, tuning.staged_bytes) ||
          std::ssize(pieces) > tuning.retired_blocks)
        ABSL_RETURN_IF_ERROR(deliver());
    }
  }
  return pieces.empty() ? absl::OkStatus() : deliver();
}

absl::Status Gpu::Copy(const Buffer& source, const Buffer& destination) {
  ABSL_RETURN_IF_ERROR(fork_.status());
  return Submit(0, std::array{&source}, std::array{&destination}, [&](const GpuQueue& queue) {
    return driver_->CopyOnDevice(destination.data.get(), source.data.get(), source.size,
                                 queue.handle);
  });
}

absl::Status Gpu::Submit(int stream, std::span<const Buffer* const> reads,
                         std::span<const Buffer* const> writes,
                         absl::FunctionRef<absl::Status(const GpuQueue&)> enqueue) {
  const auto usages = [](std::span<const Buffer* const> buffers) {
    absl::InlinedVector<BlockUsage*, 6> found;
    for (const Buffer* buffer : buffers) {
      if (Block* const block = Block::Of(*buffer)) found.push_back(block->usage());
    }
    return found;
  };
  return streams_.Submit(stream, usages(reads), usages(writes), enqueue);
}

void Gpu::Trim() {
  if (fork_.inherited()) return;
  streams_.AwaitAll().IgnoreError();
  memory_->Trim();
  staging_->Trim();
}

}  // namespace temper
