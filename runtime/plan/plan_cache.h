#pragma once

#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "runtime/base/threading.h"
#include "runtime/plan/plan.h"

namespace temper {

struct PlanKey {
  int plan_index = 0;  // How many plans of the run came before this one.
  // The input types, and the values that decide shapes, of this plan and all before it.
  std::string inputs;
};

// Keeps the most recently used entries, `capacity` of them for each PlanKey::plan_index.
// Thread-safe.
template <typename T>
class RecentCache {
 public:
  RecentCache(Threading& threading, size_t capacity)
      : capacity_(capacity), monitor_(threading.NewMonitor()) {}

  // Call this only while the cache is empty, and before other threads use it.
  void set_capacity(size_t capacity) { capacity_ = capacity; }

  // Returns null if there is no such entry.
  std::shared_ptr<const T> Find(const PlanKey& key) {
    const MonitorLock lock(*monitor_);
    Entries& entries = by_plan_index_[key.plan_index];
    const auto found = std::ranges::find(entries, key.inputs, &Entry::first);
    if (found == entries.end()) return nullptr;
    entries.splice(entries.begin(), entries, found);
    return found->second;
  }

  void Insert(const PlanKey& key, std::shared_ptr<const T> value) {
    Entries evicted;  // Destroyed after the lock is released: freeing a plan takes other locks.
    const MonitorLock lock(*monitor_);
    Entries& entries = by_plan_index_[key.plan_index];
    // Another thread may have inserted the same key meanwhile.
    if (std::ranges::find(entries, key.inputs, &Entry::first) != entries.end()) return;
    entries.emplace_front(key.inputs, std::move(value));
    if (entries.size() > capacity_)
      evicted.splice(evicted.begin(), entries, std::prev(entries.end()));
  }

 private:
  using Entry = std::pair<std::string, std::shared_ptr<const T>>;
  using Entries = std::list<Entry>;

  size_t capacity_;
  const std::unique_ptr<Monitor> monitor_;
  std::map<int, Entries> by_plan_index_ ABSL_GUARDED_BY(*monitor_);  // The most recent first.
};

}  // namespace temper
