#include "runtime/base/recent_cache.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"

namespace temper {

bool CacheBudget::DropIdleEntries() {
  UntypedCache::Entries evicted;
  const MonitorLock lock(*monitor_);
  // A cache is visited at the place of its most recent entry.
  std::vector<UntypedCache*> caches;
  for (auto place = order_.begin(); place != order_.end(); ++place) {
    if ((*place)->entries_.front().place == place) caches.push_back(*place);
  }
  for (UntypedCache* const cache : caches) {
    for (auto entry = cache->entries_.begin(); entry != cache->entries_.end();) {
      const auto current = entry++;
      if (current->sized.value.use_count() == 1) cache->Evict(current, evicted);
    }
  }
  return !evicted.empty();
}

UntypedCache::~UntypedCache() {
  if (budget_->fork_.inherited()) return;
  Entries evicted;
  const MonitorLock lock(*budget_->monitor_);
  while (!entries_.empty()) Evict(entries_.begin(), evicted);
}

absl::StatusOr<UntypedCache::Pointer> UntypedCache::FindOrBuild(
    std::string_view key, absl::FunctionRef<absl::StatusOr<Sized>(std::vector<Pointer>)> build) {
  Monitor& monitor = *budget_->monitor_;
  std::vector<Pointer> others;
  if (capacity_ > 0) {
    const MonitorLock lock(monitor);
    for (;; monitor.Wait()) {
      if (Pointer found = Touch(key)) return found;
      if (builders_ == 0 || policy_ == WhileBuilding::kBuildToo || TaskScope::IsNested()) break;
    }
    for (const Entry& entry : entries_) others.push_back(entry.sized.value);
    ++builders_;
  }
  // If `build` finds the heap exhausted and throws, the callers that wait for it must go on.
  absl::Cleanup give_up = [&] {
    const MonitorLock lock(monitor);
    if (capacity_ > 0) --builders_;
    monitor.NotifyAll();
  };
  const absl::StatusOr<Sized> built = build(std::move(others));
  std::move(give_up).Cancel();
  if (capacity_ > 0) {
    Entries evicted;
    const MonitorLock lock(monitor);
    if (built.ok() && Touch(key) == nullptr) Insert(key, *built, evicted);
    --builders_;
    monitor.NotifyAll();
  }
  if (!built.ok()) return built.status();
  return built->value;
}

UntypedCache::Pointer UntypedCache::Find(std::string_view key) {
  const MonitorLock lock(*budget_->monitor_);
  return Touch(key);
}

UntypedCache::Pointer UntypedCache::Touch(std::string_view key) {
  const auto found = std::ranges::find(entries_, key, &Entry::key);
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  budget_->order_.splice(budget_->order_.begin(), budget_->order_, found->place);
  return found->sized.value;
}

void UntypedCache::Insert(std::string_view key, Sized sized, Entries& evicted) {
  std::list<UntypedCache*>& order = budget_->order_;
  sized.bytes += key.size();
  budget_->bytes_ += sized.bytes;
  entries_.push_front({std::string(key), std::move(sized), order.insert(order.begin(), this)});
  if (entries_.size() > capacity_) Evict(std::prev(entries_.end()), evicted);
  while (budget_->bytes_ > budget_->limit_bytes_ && order.size() > 1) {
    UntypedCache& oldest = *order.back();
    oldest.Evict(std::prev(oldest.entries_.end()), evicted);
  }
}

void UntypedCache::Evict(Entries::iterator entry, Entries& evicted) {
  budget_->bytes_ -= entry->sized.bytes;
  budget_->order_.erase(entry->place);
  evicted.splice(evicted.end(), entries_, entry);
}

}  // namespace temper
