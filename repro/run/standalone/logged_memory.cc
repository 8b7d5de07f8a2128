#include "repro/run/standalone/logged_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "runtime/memory/allocator.h"
#include "runtime/memory/poison.h"

namespace temper {
namespace {

absl::Status DeviceRefusal(size_t bytes) {
  return absl::ResourceExhaustedError(absl::StrCat("the device refused ", bytes, " bytes"));
}

class LoggingDevice final : public RawMemory {
 public:
  LoggingDevice(std::shared_ptr<RawMemory> inner, std::shared_ptr<DeviceLog> log)
      : inner_(std::move(inner)), log_(std::move(log)) {}

  absl::StatusOr<std::byte*> Allocate(size_t bytes, size_t alignment) override {
    log_->requests.push_back({bytes, alignment, log_->held_bytes, nullptr});
    if (log_->refusals > 0) {
      --log_->refusals;
      return DeviceRefusal(bytes);
    }
    if (bytes > log_->free_bytes - log_->held_bytes) return DeviceRefusal(bytes);
    ABSL_ASSIGN_OR_RETURN(std::byte* const block, inner_->Allocate(bytes, alignment));
    Require(block != nullptr && reinterpret_cast<uintptr_t>(block) % alignment == 0 &&
                IsAccessible(block, bytes),
            "a new block is null, misaligned or too small", bytes);
    log_->requests.back().block = block;
    log_->blocks[block] = bytes;
    log_->held_bytes += bytes;
    log_->peak_bytes = std::max(log_->peak_bytes, log_->held_bytes);
    return block;
  }

  void Free(std::byte* block, size_t bytes) override {
    const auto held = log_->blocks.extract(block);
    Require(!held.empty() && held.mapped() == bytes && IsAccessible(block, bytes),
            "a freed block is unknown, of another size or still poisoned", bytes);
    if (held.empty()) return;
    log_->held_bytes -= held.mapped();
    inner_->Free(block, held.mapped());
  }

  bool blocks_are_reusable() const override { return inner_->blocks_are_reusable(); }

  absl::StatusOr<MemoryInfo> Info() const override {
    ++log_->info_calls;
    return MemoryInfo{.total_bytes = 2 * log_->free_bytes, .free_bytes = log_->free_bytes};
  }

 private:
  static bool IsAccessible(const std::byte* block, size_t bytes) {
    return bytes == 0 || (!IsPoisonedOr(block, false) && !IsPoisonedOr(block + bytes - 1, false));
  }

  void Require(bool holds, std::string_view breach, size_t bytes) {
    if (holds || log_->broken_rule) return;
    log_->broken_rule = {"allocator: raw memory", absl::StrCat(breach, ": ", bytes, " bytes")};
  }

  const std::shared_ptr<RawMemory> inner_;
  const std::shared_ptr<DeviceLog> log_;
};

class UntouchableDevice final : public RawMemory {
 public:
  UntouchableDevice(std::span<std::byte> range, bool pooled, bool descending)
      : range_(range), pooled_(pooled), descending_(descending) {}
  ~UntouchableDevice() override { munmap(range_.data(), range_.size()); }

  absl::StatusOr<std::byte*> Allocate(size_t bytes, size_t alignment) override {
    const size_t shift = alignment % kVectorAlignment;
    const size_t extent = AlignUp(std::max<size_t>(bytes + shift, 1));
    size_t distance = 0;
    for (const auto& [begin, end] : taken_) {
      if (begin - distance >= extent) break;
      distance = end;
    }
    if (extent > range_.size() - distance) return DeviceRefusal(bytes);
    taken_[distance] = distance + extent;
    return range_.data() + (descending_ ? range_.size() - distance - extent : distance) + shift;
  }

  void Free(std::byte* block, size_t /*bytes*/) override {
    const auto offset = static_cast<size_t>(block - range_.data());
    taken_.erase(std::prev(taken_.upper_bound(descending_ ? range_.size() - 1 - offset : offset)));
  }

  bool blocks_are_reusable() const override { return pooled_; }
  absl::StatusOr<MemoryInfo> Info() const override {
    return MemoryInfo{range_.size(), range_.size()};
  }

 private:
  const std::span<std::byte> range_;
  const bool pooled_;
  const bool descending_;
  // Where each block begins and ends, as distances from the end of the range that is used first.
  std::map<size_t, size_t> taken_;
};

}  // namespace

bool DeviceLog::Holds(const std::byte* address) const {
  const auto next = blocks.upper_bound(address);
  return next != blocks.begin() && address < std::prev(next)->first + std::prev(next)->second;
}

std::shared_ptr<RawMemory> LoggedMemory(std::shared_ptr<RawMemory> inner,
                                        std::shared_ptr<DeviceLog> log) {
  return std::make_shared<LoggingDevice>(std::move(inner), std::move(log));
}

absl::StatusOr<std::shared_ptr<RawMemory>> UntouchableMemory(size_t bytes, bool pooled,
                                                             bool descending) {
  bytes = AlignUp(bytes);
  void* const range =
      mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED)
    return absl::UnavailableError(absl::StrCat("the system refused ", bytes, " addresses"));
  return std::make_shared<UntouchableDevice>(std::span(static_cast<std::byte*>(range), bytes),
                                             pooled, descending);
}

bool IsPoisonedOr([[maybe_unused]] const std::byte* address, [[maybe_unused]] bool otherwise) {
#if __has_feature(address_sanitizer)
  return __asan_address_is_poisoned(address) != 0;
#else
  return otherwise;
#endif
}

}  // namespace temper
