#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "repro/case/pool_call.h"
#include "repro/run/standalone/checks.h"
#include "repro/run/standalone/logged_memory.h"
#include "runtime/gpu/gpu.h"
#include "runtime/session/runtime.h"
#include "sanitizers/seams/simgpu/sim_gpu.h"

namespace temper {
namespace {

// Copies its input, or without one fills its output with the byte that is its parameter.
constexpr ElementKernel kFillOrCopy = {
    "fill or copy", 1, [](const ElementOperands& operands, const void* params) {
      const GpuArray& out = operands.out[0];
      if (operands.in[0].data == nullptr) {
        std::memset(out.data, *static_cast<const char*>(params), out.bytes);
      } else {
        std::memmove(out.data, operands.in[0].data, out.bytes);
      }
    }};

// The simulated GPU runs work as late as it can, and itself reports memory that is reused too soon.
class GpuPoolChecker {
 public:
  GpuPoolChecker(const GpuPoolStep& step, const Tuning& tuning) : step_(step), tuning_(tuning) {}

  Verdict Run() {
    const auto driver = std::make_shared<SimGpu>(
        SimGpuOptions{LoggedMemory(SystemMemory(!step_.unpooled), device_),
                      LoggedMemory(SystemMemory(!step_.unpooled), pinned_)});
    ABSL_ASSIGN_OR_RETURN(runtime_,
                          Runtime::Create(std::make_shared<Registry>(),
                                          {.threads = 1,
                                           .engine = Placement::kInline,
                                           .streams = static_cast<int>(step_.streams),
                                           .memory_limit = static_cast<size_t>(step_.limit),
                                           .gpu = driver,
                                           .tuning = tuning_}));
    for (const std::string& text : step_.calls) {
      ABSL_ASSIGN_OR_RETURN(const PoolCall call, PoolCall::Parse(text));
      ++calls_;
      if (Verdict verdict = Make(call); !IsClean(verdict))
        return At(absl::StrCat("call ", calls_, " (", text, ")"), verdict);
    }
    runtime_.reset();
    slots_.clear();
    if (std::cmp_greater(device_->peak_bytes, step_.limit + empty_blocks_))
      return Finding{"allocator: over budget", absl::StrCat("it held ", device_->peak_bytes)};
    return driver->FindLeftovers();
  }

 private:
  struct Slot {
    Buffer buffer;
    std::optional<std::string> contents;  // Unknown after a failed upload.
  };

  Gpu& gpu() const { return *runtime_->gpu(); }
  size_t live_bytes() const { return gpu().allocator()->stats().live_bytes; }
  size_t held_bytes() const {
    size_t bytes = 0;
    for (const auto& [number, slot] : slots_) bytes += slot.buffer.size;
    return bytes;
  }
  std::optional<int> StreamOf(const PoolCall& call) const {
    if (std::cmp_greater_equal(call.option, step_.streams)) return std::nullopt;
    return static_cast<int>(call.option);
  }

  std::optional<Finding> Make(const PoolCall& call) {
    using enum PoolCall::Verb;
    if (call.verb == kAlloc || call.verb == kFree) slots_.erase(call.slot);
    if (call.verb == kDrop) runtime_.reset();
    if (runtime_ == nullptr) return std::nullopt;
    if (call.verb == kRefuse) (call.slot == 0 ? device_ : pinned_)->refusals = call.number;
    if (call.verb == kTrim) return Trim();
    if (call.verb == kAlloc) return Allocate(call);
    const auto slot = slots_.find(call.slot);
    if (slot == slots_.end()) return std::nullopt;
    if (call.verb == kWrite) return Write(slot->second, StreamOf(call));
    if (call.verb == kDownload) return Download(slot->second);
    const auto source = slots_.find(call.number);
    if (call.verb != kCopy || source == slots_.end()) return std::nullopt;
    return Launch(slot->second, &source->second, StreamOf(call).value_or(0));
  }

  std::optional<Finding> Allocate(const PoolCall& call) {
    const size_t bytes = call.number;
    const bool is_hindered = device_->refusals > 0;
    absl::StatusOr<Buffer> buffer = gpu().Allocate(bytes, StreamOf(call));
    if (!buffer.ok()) {
      if (!HasReason(buffer.status(), reasons::kMemoryLimit)) return InternalError(buffer.status());
      const bool must_fit = slots_.empty() && bytes < static_cast<size_t>(step_.limit) &&
                            std::cmp_less_equal(AlignUp(bytes + 1), step_.limit);
      if (live_bytes() == held_bytes() &&
          (is_hindered || (!must_fit && !gpu().Allocate(bytes).ok())))
        return std::nullopt;
      return Finding{"allocator: GPU refusal", "it refused although waiting would have made room"};
    }
    if (bytes == 0) ++empty_blocks_;
    const bool is_new_size = sizes_.insert(bytes).second;
    Slot& slot = slots_[call.slot] = {*std::move(buffer), std::string(bytes, '\0')};
    if (slot.buffer.size != bytes || Gpu::Of(slot.buffer) != &gpu())
      return Finding{"allocator: wrong block", absl::StrCat("it has ", slot.buffer.size, " bytes")};
    // A retired block of the same size is reused without a look at the others.
    const size_t retired = live_bytes() - held_bytes();
    const size_t most =
        std::min<size_t>(tuning_.retired_bytes, tuning_.retired_blocks * *sizes_.rbegin());
    if (is_new_size && retired > most)
      return Finding{"allocator: retired blocks", absl::StrCat(retired, " bytes are piled up")};
    return Write(slot, StreamOf(call));
  }

  std::optional<Finding> Write(Slot& slot, std::optional<int> stream) {
    std::string bytes(slot.buffer.size, static_cast<char>(calls_));
    if (stream) {
      slot.contents = std::move(bytes);
      return Launch(slot, nullptr, *stream);
    }
    // The marks make the pieces of a long copy differ from each other.
    for (size_t i = 0, mark = calls_; i < bytes.size(); i += 1 + bytes.size() / 97)
      bytes[i] = static_cast<char>(++mark);
    slot.contents = bytes;
    const bool is_hindered = pinned_->refusals > 0;
    const absl::Status status = gpu().Upload(std::as_bytes(std::span(bytes)), slot.buffer);
    if (!status.ok()) slot.contents.reset();
    return JudgeCopy(status, is_hindered);
  }

  std::optional<Finding> Launch(Slot& slot, const Slot* source, int stream) {
    const auto bytes = static_cast<int64_t>(
        std::min(slot.buffer.size, (source != nullptr ? *source : slot).buffer.size));
    if (bytes == 0) return std::nullopt;
    ElementOperands operands = {.count = bytes};
    operands.out[0] = {slot.buffer.data.get(), bytes};
    std::vector<const Buffer*> reads;
    if (source != nullptr) {
      operands.in[0] = {source->buffer.data.get(), bytes};
      reads.push_back(&source->buffer);
      if (!source->contents) slot.contents.reset();
      if (slot.contents) std::memmove(slot.contents->data(), source->contents->data(), bytes);
    }
    const Buffer* const written = &slot.buffer;
    const auto filler = static_cast<char>(calls_);
    return JudgeCopy(gpu().Submit(stream, reads, {&written, 1},
                                  [&](const GpuQueue& queue) {
                                    return queue.Launch(kFillOrCopy, operands, &filler);
                                  }),
                     /*is_hindered=*/false);
  }

  std::optional<Finding> Download(const Slot& slot) {
    if (!slot.contents) return std::nullopt;
    std::string bytes(slot.buffer.size, '\0');
    const bool is_hindered = pinned_->refusals > 0;
    const Gpu::Transfer transfer = {slot.buffer, std::as_writable_bytes(std::span(bytes))};
    const absl::Status status = gpu().Download({&transfer, 1});
    if (!status.ok() || bytes == *slot.contents) return JudgeCopy(status, is_hindered);
    return Finding{"allocator: GPU contents", absl::StrCat("a buffer of ", bytes.size(),
                                                           " bytes differs from what was written")};
  }

  // `is_hindered` says whether pinned memory was to be refused.
  static std::optional<Finding> JudgeCopy(const absl::Status& status, bool is_hindered) {
    if (status.ok() || (is_hindered && absl::IsResourceExhausted(status))) return std::nullopt;
    return InternalError(status);
  }

  std::optional<Finding> Trim() {
    runtime_->Trim();
    if (live_bytes() == held_bytes() && pinned_->blocks.empty() &&
        device_->blocks.size() <= slots_.size())
      return std::nullopt;
    return Finding{
        "allocator: retired blocks",
        absl::StrCat("after trimming, ", slots_.size(), " buffers of ", held_bytes(),
                     " bytes keep ", live_bytes(), " bytes live in ", device_->blocks.size(),
                     " chunks, and ", pinned_->held_bytes, " bytes pinned")};
  }

  const GpuPoolStep& step_;
  const Tuning& tuning_;
  const std::shared_ptr<DeviceLog> device_ = std::make_shared<DeviceLog>();
  const std::shared_ptr<DeviceLog> pinned_ = std::make_shared<DeviceLog>();
  std::shared_ptr<Runtime> runtime_;  // Null after a drop.
  std::map<uint64_t, Slot> slots_;
  std::set<size_t> sizes_;    // Of all buffers so far.
  int64_t empty_blocks_ = 0;  // A driver is asked for one byte in place of none.
  int calls_ = 0;
};

}  // namespace

Verdict CheckGpuPool(const GpuPoolStep& step, const Tuning& tuning) {
  return GpuPoolChecker(step, tuning).Run();
}

}  // namespace temper
