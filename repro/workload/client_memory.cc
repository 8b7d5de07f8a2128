// The steps that call a runtime's allocator directly.
#include <algorithm>
#include <utility>

#include "repro/workload/client.h"

namespace temper {
namespace {

// A large block is written and checked only at its two ends.
constexpr size_t kTouchedBytes = 4096;
constexpr size_t kIdleSlackBytes = size_t{1} << 20;

std::array<std::span<std::byte>, 2> Ends(const Buffer& buffer) {
  const size_t bytes = std::min(buffer.size, kTouchedBytes);
  return {buffer.bytes().first(bytes), buffer.bytes().last(bytes)};
}

}  // namespace

std::optional<Finding> BufferHandle::CheckContents() const {
  for (const std::span<std::byte> end : Ends(buffer)) {
    if (std::ranges::count(end, pattern) != std::ssize(end))
      return Finding{"allocator: contents",
                     absl::StrCat("a live block of ", buffer.size, " bytes was changed")};
  }
  return std::nullopt;
}

BufferHandle::~BufferHandle() {
  journal->Report(CheckContents());
  journal->UnderLock([&] {
    history->audit->Begin();
    history->audit->Remove(buffer);
  });
  buffer = {};
  journal->UnderLock([&] { history->audit->End(); });
}

std::shared_ptr<Handle> Client::Allocate(const Step& step, const RuntimeHandle& runtime) {
  std::shared_ptr<Handle> handle;
  for (int64_t round = 0; round < step.count && (round == 0 || handle != nullptr); ++round) {
    handle.reset();
    handle = AllocateOne(step, step.bytes + round * step.growth, runtime);
  }
  return handle;
}

std::shared_ptr<Handle> Client::AllocateOne(const Step& step, size_t bytes,
                                            const RuntimeHandle& runtime) {
  MemoryAudit& audit = *runtime.history->audit;
  Allocator& pool = *runtime.runtime->allocator();
  int64_t ticket = 0;
  bool was_idle = false;
  workload_.journal().UnderLock([&] {
    ticket = audit.Begin();
    was_idle = audit.MustFit(0);
  });
  const size_t reserved_before = pool.stats().reserved_bytes;
  absl::StatusOr<Buffer> buffer = pool.Allocate(bytes, step.alignment);
  const MemoryStats stats = pool.stats();
  std::optional<Finding> finding;
  std::optional<size_t> live_bytes;  // If the model knows them.
  bool must_fit = false;
  workload_.journal().UnderLock([&] {
    if (buffer.ok()) finding = audit.Add(*buffer, bytes, step.alignment);
    if (workload_.test_case().graphs.empty()) live_bytes = audit.HeldIfAlone(ticket);
    must_fit = live_bytes && audit.MustFit(bytes);
    audit.End();
  });
  Report(finding);
  CheckStated(step, buffer.status(), *runtime.history);
  if (!workload_.forked())
    Report(audit.CheckStats(stats, live_bytes.value_or(buffer.ok() ? bytes : 0),
                            live_bytes.has_value()));
  // With no block to pin them, chunks go back before the pool grows past its documented bound.
  const bool hoards = was_idle && live_bytes && stats.reserved_bytes > reserved_before &&
                      stats.reserved_bytes > 2 * stats.peak_bytes + kIdleSlackBytes;
  if (hoards || (step.max_reserved && std::cmp_greater(stats.reserved_bytes, *step.max_reserved)))
    Report(Finding{"allocator: reserves too much",
                   absl::StrCat(stats.reserved_bytes, " bytes, for a block of ", bytes)});
  if (!buffer.ok()) {
    const bool needless = must_fit && absl::IsResourceExhausted(buffer.status()) &&
                          !FaultInjector::Caused(buffer.status());
    if (needless || (!step.error && bytes <= stats.limit_bytes &&
                     !IsExcused(buffer.status(), *runtime.history)))
      Report(Finding{"unexpected-error: alloc", buffer.status().ToString()});
    return nullptr;
  }
  auto handle = std::make_shared<BufferHandle>();
  handle->history = runtime.history;
  handle->journal = &workload_.journal();
  handle->buffer = *std::move(buffer);
  handle->pattern = static_cast<std::byte>(std::hash<std::string>()(place_));
  for (const std::span<std::byte> end : Ends(handle->buffer))
    std::ranges::fill(end, handle->pattern);
  return handle;
}

}  // namespace temper
