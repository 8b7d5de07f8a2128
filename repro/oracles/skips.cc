#include "repro/oracles/skips.h"

#include <array>
#include <atomic>

#include "runtime/base/check.h"

namespace temper {
namespace {

constexpr size_t kMaxReasons = 256;
constexpr std::memory_order kUnordered = std::memory_order_relaxed;

struct Slot {
  std::atomic<const char*> reason = nullptr;
  std::atomic<int64_t> count = 0;
};

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): every oracle adds to it.
constinit std::array<Slot, kMaxReasons> slots;

}  // namespace

void CountSkip(const char* reason, int64_t count) {
  if (count == 0) return;
  for (Slot& slot : slots) {
    const char* held = nullptr;
    if (!slot.reason.compare_exchange_strong(held, reason, kUnordered) && held != reason) continue;
    slot.count.fetch_add(count, kUnordered);
    return;
  }
  TEMPER_CHECK(slots.back().reason.load(kUnordered) == nullptr);  // There are too many reasons.
}

std::map<std::string, int64_t> CountedSkips() {
  std::map<std::string, int64_t> counts;
  for (const Slot& slot : slots) {
    if (const char* const reason = slot.reason.load(kUnordered))
      counts[reason] += slot.count.load(kUnordered);
  }
  return counts;
}

}  // namespace temper
