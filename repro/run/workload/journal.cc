#include "repro/run/workload/journal.h"

#include <algorithm>
#include <utility>

#include "sanitizers/config/ignored_by_tsan.h"

namespace temper {

void Journal::UnderLock(absl::FunctionRef<void()> action) {
  const IgnoredByTsan ignored_by_tsan;
  const std::scoped_lock lock(mutex_);
  action();
}

void Journal::Add(int64_t order, std::string place, Check check) {
  UnderLock([&] { entries_.push_back({order, std::move(place), std::move(check)}); });
}

void Journal::Report(Verdict verdict) {
  if (IsClean(verdict)) return;
  UnderLock([&] {
    if (IsClean(first_)) first_ = std::move(verdict);
  });
}

Verdict Journal::Verify(SerialRunner& serial, bool in_flight) {
  Verdict verdict = std::nullopt;
  const IgnoredByTsan ignored_by_tsan;
  std::vector<Entry> entries;
  // The checks run outside the lock, since one may reach a scheduling point.
  UnderLock([&] {
    verdict = first_;
    entries = in_flight ? entries_ : std::move(entries_);
  });
  std::ranges::stable_sort(entries, {}, &Entry::order);
  for (const Entry& entry : entries) {
    if (IsClean(verdict) && (!in_flight || entry.order == kAnyTime))
      verdict = At(entry.place, entry.check(serial));
  }
  return verdict;
}

}  // namespace temper
