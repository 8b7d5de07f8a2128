// The steps that call a runtime's allocator directly.
#include <algorithm>
#include <utility>

#include "repro/workload/client.h"

namespace temper {
namespace {

// A large block is written and checked only at its two ends.
constexpr size_t kTouchedBytes = 4096;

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
  journal->UnderLock([&] { history->audit->Remove(buffer); });
}

std::shared_ptr<Handle> Client::Allocate(const Step& step, const RuntimeHandle& runtime) {
  MemoryAudit& audit = *runtime.history->audit;
  Allocator& pool = *runtime.runtime->allocator();
  std::shared_ptr<BufferHandle> handle;
  for (int64_t round = 0; round < step.count; ++round) {
    handle.reset();
    const auto bytes = static_cast<size_t>(step.bytes + round * step.growth);
    absl::StatusOr<Buffer> buffer = pool.Allocate(bytes, step.alignment);
    if (step.error && !FaultInjector::Caused(buffer.status()))
      Report(CheckStatedError(*step.error, buffer.status()));
    if (!buffer.ok()) {
      if (!step.error && !IsExcused(buffer.status(), *runtime.history))
        Report(Finding{"unexpected-error: alloc", buffer.status().ToString()});
      return nullptr;
    }
    std::optional<Finding> finding;
    workload_.journal().UnderLock([&] { finding = audit.Add(*buffer, bytes, step.alignment); });
    Report(finding);
    handle = std::make_shared<BufferHandle>();
    handle->history = runtime.history;
    handle->journal = &workload_.journal();
    handle->buffer = *std::move(buffer);
    handle->pattern = static_cast<std::byte>(std::hash<std::string>()(place_));
    for (const std::span<std::byte> end : Ends(handle->buffer))
      std::ranges::fill(end, handle->pattern);

    const MemoryStats stats = pool.stats();
    Report(audit.CheckStats(stats, bytes));
    if (step.max_reserved && std::cmp_greater(stats.reserved_bytes, *step.max_reserved)) {
      Report(
          Finding{"allocator: reserves too much",
                  absl::StrCat(stats.reserved_bytes, " bytes, with a block of ", bytes, " live")});
    }
  }
  return handle;
}

}  // namespace temper
