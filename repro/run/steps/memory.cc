#include "repro/run/steps/memory.h"

#include <algorithm>
#include <array>
#include <utility>

#include "repro/run/workload/memory_audit.h"
#include "runtime/base/process.h"
#include "runtime/memory/poison.h"
#include "runtime/memory/system_memory.h"

namespace temper {
namespace {

// Only this many bytes at each end of a block are written and checked.
constexpr size_t kTouchedBytes = 4096;

std::array<std::span<std::byte>, 2> Ends(const Buffer& buffer) {
  const size_t bytes = std::min(buffer.size, kTouchedBytes);
  return {buffer.bytes().first(bytes), buffer.bytes().last(bytes)};
}

// Whether this is an ASan build, and ASan would not report an access to `address`.
bool EscapesAsan([[maybe_unused]] const std::byte* address) {
#if __has_feature(address_sanitizer)
  return __asan_address_is_poisoned(address) == 0;
#else
  return false;
#endif
}

// A budget that is a fraction depends on this report. Some memory must be in use, by this process.
std::optional<Finding> CheckSystemMemory() {
  const absl::StatusOr<MemoryInfo> info = SystemMemory()->Info();
  if (info.ok() && info->free_bytes > 0 && info->free_bytes < info->total_bytes)
    return std::nullopt;
  return Finding{"allocator: wrong free memory",
                 info.ok() ? absl::StrCat(info->free_bytes, " of ", info->total_bytes, " bytes")
                           : StatusText(info.status())};
}

// A block from the pool, whose ends are filled with `pattern`.
struct BufferHandle final : Handle {
  // Checks the contents, releases the block, and checks that ASan then forbids its use.
  ~BufferHandle() override {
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
    bool is_accessible = poison_check && !poison_check->inherited() && bytes > 0 &&
                         audit.device_bytes() == device_bytes && EscapesAsan(data);
    journal->UnderLock([&] {
      is_accessible = is_accessible && audit.HeldIfAlone(ticket);
      audit.End();
    });
    if (is_accessible)
      journal->Report(Finding{"allocator: not poisoned",
                              absl::StrCat("a block of ", bytes, " bytes, after its release")});
  }

  void Read(const StepContext& context) const override { context.Report(CheckContents()); }

  std::optional<Finding> CheckContents() const {
    for (const std::span<std::byte> end : Ends(buffer)) {
      if (std::ranges::count(end, pattern) != std::ssize(end))
        return Finding{"allocator: contents",
                       absl::StrCat("a live block of ", buffer.size, " bytes was changed")};
    }
    return std::nullopt;
  }

  Journal* journal = nullptr;
  Buffer buffer;
  std::byte pattern = {};
  // Set if only steps can reuse the block once it is released, so that it must be found poisoned. A
  // forked child releases nothing.
  std::optional<ForkCheck> poison_check;
};

// Without graphs and uploads, `alloc` steps are the pool's only users, and so the audit knows every
// live block.
bool OnlyStepsAllocate(const StepContext& context) {
  return context.test_case().graphs.empty() &&
         context.subject<RuntimeHandle>().small_eager == nullptr;
}

std::shared_ptr<Handle> NewBufferHandle(const StepContext& context, Buffer buffer) {
  auto handle = std::make_shared<BufferHandle>();
  handle->history = context.subject<RuntimeHandle>().history;
  handle->journal = &context.journal();
  if (OnlyStepsAllocate(context) && context.workload().scheduler() != nullptr)
    handle->poison_check.emplace();
  handle->buffer = std::move(buffer);
  handle->pattern = static_cast<std::byte>(std::hash<std::string>()(context.thread().place()));
  for (const std::span<std::byte> end : Ends(handle->buffer))
    std::ranges::fill(end, handle->pattern);
  return handle;
}

// Whether the pool grew past its bound although it held idle chunks, which it must give back first.
bool GrewWithIdleChunks(Allocator& pool, size_t reserved_before, const MemoryStats& stats,
                        const Tuning& tuning) {
  // The pool counts the padding of the new block in its peak.
  const size_t bound =
      tuning.reserve_factor * (stats.peak_bytes + kVectorAlignment) + tuning.slack_bytes;
  if (stats.reserved_bytes <= std::max(reserved_before, bound)) return false;
  pool.Trim();
  return pool.stats().reserved_bytes < stats.reserved_bytes;
}

std::shared_ptr<Handle> AllocateBlock(const StepContext& context, const AllocStep& step,
                                      size_t bytes) {
  const auto& runtime = context.subject<RuntimeHandle>();
  MemoryAudit& audit = *runtime.history->audit;
  Allocator& pool = *runtime.runtime->allocator();
  int64_t ticket = 0;
  context.journal().UnderLock([&] { ticket = audit.Begin(); });
  const size_t reserved_before = pool.stats().reserved_bytes;
  absl::StatusOr<Buffer> buffer = pool.Allocate(bytes, step.alignment);
  const MemoryStats stats = pool.stats();
  const bool hoards =
      OnlyStepsAllocate(context) &&
      GrewWithIdleChunks(pool, reserved_before, stats, runtime.history->settings.tuning);
  std::optional<Finding> finding;
  std::optional<size_t> live_bytes;  // Set if the audit knows them exactly.
  bool must_fit = false;
  context.journal().UnderLock([&] {
    if (buffer.ok()) finding = audit.Add(*buffer, bytes, step.alignment);
    if (OnlyStepsAllocate(context)) live_bytes = audit.HeldIfAlone(ticket);
    must_fit = live_bytes && audit.MustFit(bytes);
    audit.End();
  });
  context.Report(finding);
  context.CheckStatedError(buffer.status(), *runtime.history);
  if (!context.workload().forked())
    context.Report(audit.CheckStats(stats, live_bytes.value_or(buffer.ok() ? bytes : 0),
                                    live_bytes.has_value()));
  if (buffer.ok() || step.error) context.Note(StepEvent::kOutputsCompared);
  if ((hoards && live_bytes) ||
      (step.max_reserved && std::cmp_greater(stats.reserved_bytes, *step.max_reserved)))
    context.Report(Finding{"allocator: reserves too much",
                           absl::StrCat(stats.reserved_bytes, " bytes, for a block of ", bytes)});
  if (!buffer.ok()) {
    const bool needless = must_fit && absl::IsResourceExhausted(buffer.status()) &&
                          !FaultInjector::Caused(buffer.status());
    if (needless || (!step.error && bytes <= stats.limit_bytes &&
                     !context.IsExcused(buffer.status(), *runtime.history)))
      context.Report(UnexpectedError("alloc", buffer.status()));
    return nullptr;
  }
  if (pool.is_pooled() && bytes != AlignUp(bytes) && EscapesAsan(buffer->data.get() + bytes))
    context.Report(Finding{"allocator: not poisoned",
                           absl::StrCat("the end of a block of ", bytes, " bytes")});
  return NewBufferHandle(context, *std::move(buffer));
}

// Makes `call` to the pool. Then makes `check`, provided that the audit knows every live block.
void CallAndAudit(const StepContext& context, MemoryAudit& audit, absl::FunctionRef<void()> call,
                  absl::FunctionRef<std::optional<Finding>()> check) {
  int64_t ticket = 0;
  context.journal().UnderLock([&] { ticket = audit.Begin(); });
  call();
  const bool knows_all_users = OnlyStepsAllocate(context) && !context.workload().forked();
  std::optional<Finding> finding;
  context.journal().UnderLock([&] {
    if (knows_all_users && audit.HeldIfAlone(ticket)) finding = check();
    audit.End();
  });
  context.Report(finding);
}

}  // namespace

void CheckMemoryReports(const StepContext& context, const RuntimeHandle& runtime) {
  MemoryAudit& audit = *runtime.history->audit;
  std::string live;
  CallAndAudit(
      context, audit, [&] { live = runtime.runtime->allocator()->DescribeLive(); },
      [&] { return audit.CheckDescription(live); });
  context.Report(CheckSystemMemory());
}

HandleOr Take(const StepContext& context, const AllocStep& step) {
  std::shared_ptr<Handle> handle;
  for (int64_t round = 0; round < step.count && (round == 0 || handle != nullptr); ++round) {
    handle.reset();
    handle = AllocateBlock(context, step, step.bytes + round * step.growth);
  }
  return handle;
}

HandleOr Take(const StepContext& context, const TrimStep& /*step*/) {
  const auto& runtime = context.subject<RuntimeHandle>();
  MemoryAudit& audit = *runtime.history->audit;
  MemoryStats stats;
  CallAndAudit(
      context, audit,
      [&] {
        runtime.runtime->Trim();
        stats = runtime.runtime->allocator()->stats();
      },
      [&] { return audit.CheckTrimmed(stats); });
  return nullptr;
}

}  // namespace temper
