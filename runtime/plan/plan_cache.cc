#include "runtime/plan/plan_cache.h"

#include <algorithm>

namespace temper {

std::shared_ptr<const Plan> PlanCache::Find(const PlanKey& key) {
  const MonitorLock lock(*monitor_);
  Entries& entries = stages_[key.stage];
  const auto found = std::ranges::find(entries, key.inputs, &Entries::value_type::first);
  if (found == entries.end()) return nullptr;
  entries.splice(entries.begin(), entries, found);
  return found->second;
}

void PlanCache::Insert(const PlanKey& key, std::shared_ptr<const Plan> plan) {
  Entries evicted;  // Destroyed after the lock is released: freeing a plan takes other locks.
  const MonitorLock lock(*monitor_);
  Entries& entries = stages_[key.stage];
  // Another thread may have built the same plan meanwhile.
  if (std::ranges::find(entries, key.inputs, &Entries::value_type::first) != entries.end()) return;
  entries.emplace_front(key.inputs, std::move(plan));
  if (entries.size() > capacity_)
    evicted.splice(evicted.begin(), entries, std::prev(entries.end()));
}

}  // namespace temper
