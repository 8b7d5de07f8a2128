#include "sanitizers/seams/watched_seams.h"

#include <utility>

namespace temper {
namespace {

constexpr std::memory_order kUnordered = std::memory_order_relaxed;

class CountedThread final : public Thread {
 public:
  CountedThread(std::unique_ptr<Thread> inner, std::atomic<int>& count)
      : inner_(std::move(inner)), count_(count) {
    count_.fetch_add(1, kUnordered);
  }
  ~CountedThread() override {
    inner_.reset();
    count_.fetch_sub(1, kUnordered);
  }
  bool is_current() const override { return inner_->is_current(); }

 private:
  std::unique_ptr<Thread> inner_;
  std::atomic<int>& count_;
};

}  // namespace

absl::StatusOr<std::byte*> WatchedMemory::Allocate(size_t bytes, size_t alignment) {
  ABSL_RETURN_IF_ERROR(faults_->Pass(Fault::At::kAlloc));
  if (!CanHold(held_bytes_.load(kUnordered) + bytes))
    return absl::ResourceExhaustedError(
        absl::StrCat("the device refused ", bytes, " bytes of memory"));
  ABSL_ASSIGN_OR_RETURN(std::byte* const block, inner_->Allocate(bytes, alignment));
  held_blocks_.fetch_add(1, kUnordered);
  const int64_t held =
      held_bytes_.fetch_add(static_cast<int64_t>(bytes), kUnordered) + static_cast<int64_t>(bytes);
  // This update cannot race, since only one pool calls Allocate, and does so under its lock.
  if (held > peak_bytes_.load(kUnordered)) peak_bytes_.store(held, kUnordered);
  return block;
}

void WatchedMemory::Free(std::byte* block, size_t bytes) {
  inner_->Free(block, bytes);
  held_blocks_.fetch_sub(1, kUnordered);
  held_bytes_.fetch_sub(static_cast<int64_t>(bytes), kUnordered);
}

absl::StatusOr<std::unique_ptr<Thread>> WatchedThreading::DoSpawn(std::string_view role,
                                                                  absl::AnyInvocable<void()> body,
                                                                  Site site) {
  ABSL_RETURN_IF_ERROR(faults_->Pass(Fault::At::kThread));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Thread> thread, inner_->Spawn(role, std::move(body), site));
  return std::make_unique<CountedThread>(std::move(thread), unjoined_);
}

}  // namespace temper
