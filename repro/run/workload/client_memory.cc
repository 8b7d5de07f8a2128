// The steps that call a runtime's allocator directly.
#include <algorithm>
#include <utility>

#include "repro/run/workload/client.h"
#include "runtime/memory/poison.h"
#include "runtime/memory/system_memory.h"

namespace temper {
namespace {

// A large block is written and checked only at its two ends.
constexpr size_t kTouchedBytes = 4096;
// The documented bound, and what padding adds to twice the peak.
constexpr size_t kIdleSlackBytes = (size_t{1} << 20) + 2 * kVectorAlignment;

std::array<std::span<std::byte>, 2> Ends(const Buffer& buffer) {
  const size_t bytes = std::min(buffer.size, kTouchedBytes);
  return {buffer.bytes().first(bytes), buffer.bytes().last(bytes)};
}

// Whether ASan is on, and would let an access pass.
bool EscapesAsan([[maybe_unused]] const std::byte* address) {
#if __has_feature(address_sanitizer)
  return __asan_address_is_poisoned(address) == 0;
#else
  return false;
#endif
}

// Budgets that are fractions rest on this, and this process alone takes some of the total.
std::optional<Finding> CheckSystemMemory() {
  const absl::StatusOr<MemoryInfo> info = SystemMemory()->Info();
  if (info.ok() && info->free_bytes > 0 && info->free_bytes < info->total_bytes)
    return std::nullopt;
  return Finding{"allocator: wrong free memory",
                 info.ok() ? absl::StrCat(info->free_bytes, " of ", info->total_bytes, " bytes")
                           : info.status().ToString()};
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
  MemoryAudit& audit = *history->audit;
  int64_t ticket = 0;
  journal->UnderLock([&] {
    ticket = audit.Begin();
    audit.Remove(buffer);
  });
  const std::byte* const data = buffer.data.get();
  const int64_t device_bytes = audit.device_bytes();
  const size_t bytes = std::exchange(buffer, {}).size;
  bool is_open = is_watched && !is_watched->inherited() && bytes > 0 &&
                 audit.device_bytes() == device_bytes && EscapesAsan(data);
  journal->UnderLock([&] {
    is_open = is_open && audit.HeldIfAlone(ticket);
    audit.End();
  });
  if (is_open)
    journal->Report(Finding{"allocator: not poisoned",
                            absl::StrCat("a block of ", bytes, " bytes, after its release")});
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
  workload_.journal().UnderLock([&] { ticket = audit.Begin(); });
  const size_t reserved_before = pool.stats().reserved_bytes;
  absl::StatusOr<Buffer> buffer = pool.Allocate(bytes, step.alignment);
  const MemoryStats stats = pool.stats();
  const bool has_no_other_user = workload_.test_case().graphs.empty();
  // Idle chunks go back before the pool grows past its bound, so then there is nothing to trim.
  bool hoards = has_no_other_user && stats.reserved_bytes > reserved_before &&
                stats.reserved_bytes > 2 * stats.peak_bytes + kIdleSlackBytes;
  if (hoards) {
    pool.Trim();
    hoards = pool.stats().reserved_bytes < stats.reserved_bytes;
  }
  std::optional<Finding> finding;
  std::optional<size_t> live_bytes;  // If the model knows them.
  bool must_fit = false;
  workload_.journal().UnderLock([&] {
    if (buffer.ok()) finding = audit.Add(*buffer, bytes, step.alignment);
    if (has_no_other_user) live_bytes = audit.HeldIfAlone(ticket);
    must_fit = live_bytes && audit.MustFit(bytes);
    audit.End();
  });
  Report(finding);
  CheckStated(step, buffer.status(), *runtime.history);
  if (!workload_.forked())
    Report(audit.CheckStats(stats, live_bytes.value_or(buffer.ok() ? bytes : 0),
                            live_bytes.has_value()));
  if (buffer.ok() || step.error) NoteStep(step, StepEvent::kOutputsCompared);
  if ((hoards && live_bytes) ||
      (step.max_reserved && std::cmp_greater(stats.reserved_bytes, *step.max_reserved)))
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
  if (pool.is_pooled() && bytes != AlignUp(bytes) && EscapesAsan(buffer->data.get() + bytes))
    Report(Finding{"allocator: not poisoned",
                   absl::StrCat("the end of a block of ", bytes, " bytes")});
  auto handle = std::make_shared<BufferHandle>();
  handle->history = runtime.history;
  handle->journal = &workload_.journal();
  if (has_no_other_user && workload_.scheduler() != nullptr) handle->is_watched.emplace();
  handle->buffer = *std::move(buffer);
  handle->pattern = static_cast<std::byte>(std::hash<std::string>()(place_));
  for (const std::span<std::byte> end : Ends(handle->buffer))
    std::ranges::fill(end, handle->pattern);
  return handle;
}

void Client::CallAndAudit(MemoryAudit& audit, absl::FunctionRef<void()> call,
                          absl::FunctionRef<std::optional<Finding>()> check) {
  int64_t ticket = 0;
  workload_.journal().UnderLock([&] { ticket = audit.Begin(); });
  call();
  const bool has_no_other_user = workload_.test_case().graphs.empty() && !workload_.forked();
  std::optional<Finding> finding;
  workload_.journal().UnderLock([&] {
    if (has_no_other_user && audit.HeldIfAlone(ticket)) finding = check();
    audit.End();
  });
  Report(finding);
}

void Client::Trim(const RuntimeHandle& runtime) {
  MemoryAudit& audit = *runtime.history->audit;
  MemoryStats stats;
  CallAndAudit(
      audit,
      [&] {
        runtime.runtime->Trim();
        stats = runtime.runtime->allocator()->stats();
      },
      [&] { return audit.CheckTrimmed(stats); });
}

void Client::ReadMemoryReports(const RuntimeHandle& runtime) {
  MemoryAudit& audit = *runtime.history->audit;
  std::string live;
  CallAndAudit(
      audit, [&] { live = runtime.runtime->allocator()->DescribeLive(); },
      [&] { return audit.CheckDescription(live); });
  Report(CheckSystemMemory());
}

}  // namespace temper
