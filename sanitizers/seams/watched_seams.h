#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "runtime/base/threading.h"
#include "runtime/memory/raw_memory.h"
#include "sanitizers/seams/fault_injector.h"

// Wrappers that inject faults into a seam, and count the blocks and threads that are still held.
namespace temper {

class WatchedMemory final : public RawMemory {
 public:
  // With `bounds`, this acts as a device of that size, and refuses to exceed its free bytes.
  WatchedMemory(std::shared_ptr<RawMemory> inner, std::shared_ptr<FaultInjector> faults,
                std::optional<MemoryInfo> bounds = std::nullopt)
      : inner_(std::move(inner)), faults_(std::move(faults)), bounds_(bounds) {}

  int64_t held_blocks() const { return held_blocks_.load(); }
  int64_t held_bytes() const { return held_bytes_.load(); }
  int64_t peak_bytes() const { return peak_bytes_.load(); }
  bool CanHold(size_t bytes) const { return !bounds_ || bytes <= bounds_->free_bytes; }

  absl::StatusOr<std::byte*> Allocate(size_t bytes, size_t alignment) override;
  void Free(std::byte* block, size_t bytes) override;
  bool blocks_are_reusable() const override { return inner_->blocks_are_reusable(); }
  absl::StatusOr<MemoryInfo> Info() const override { return bounds_ ? *bounds_ : inner_->Info(); }

 private:
  const std::shared_ptr<RawMemory> inner_;
  const std::shared_ptr<FaultInjector> faults_;
  const std::optional<MemoryInfo> bounds_;
  std::atomic<int64_t> peak_bytes_ = 0;
  std::atomic<int64_t> held_blocks_ = 0;
  std::atomic<int64_t> held_bytes_ = 0;
};

class WatchedThreading final : public Threading {
 public:
  WatchedThreading(std::shared_ptr<Threading> inner, std::shared_ptr<FaultInjector> faults)
      : inner_(std::move(inner)), faults_(std::move(faults)) {}

  int unjoined_threads() const { return unjoined_.load(); }

  std::unique_ptr<Monitor> NewMonitor() override { return inner_->NewMonitor(); }
  int64_t NewAtomic() override { return inner_->NewAtomic(); }
  void BeforeAtomic(int64_t atomic, bool writes, Site site) override {
    inner_->BeforeAtomic(atomic, writes, site);
  }
  absl::Duration Now() override { return inner_->Now(); }
  absl::Duration spin_time() const override { return inner_->spin_time(); }

 private:
  absl::StatusOr<std::unique_ptr<Thread>> DoSpawn(std::string_view role,
                                                  absl::AnyInvocable<void()> body,
                                                  Site site) override;

  const std::shared_ptr<Threading> inner_;
  const std::shared_ptr<FaultInjector> faults_;
  std::atomic<int> unjoined_ = 0;
};

}  // namespace temper
