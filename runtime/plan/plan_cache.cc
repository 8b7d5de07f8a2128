#include "runtime/plan/plan_cache.h"

#include <algorithm>

namespace temper {

std::shared_ptr<const Plan> PlanCache::Find(const std::string& key) {
  const MonitorLock lock(*monitor_);
  const auto found = std::ranges::find(entries_, key, &Entries::value_type::first);
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return found->second;
}

void PlanCache::Insert(std::string key, std::shared_ptr<const Plan> plan) {
  Entries evicted;  // Destroyed after the lock is released: freeing a plan takes other locks.
  const MonitorLock lock(*monitor_);
  // Another thread may have built the same plan meanwhile.
  if (std::ranges::find(entries_, key, &Entries::value_type::first) != entries_.end()) return;
  entries_.emplace_front(std::move(key), std::move(plan));
  if (entries_.size() > capacity_)
    evicted.splice(evicted.begin(), entries_, std::prev(entries_.end()));
}

}  // namespace temper
