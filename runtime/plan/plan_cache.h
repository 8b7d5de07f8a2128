#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "runtime/base/threading.h"
#include "runtime/plan/plan.h"

namespace temper {

struct PlanKey {
  int stage = 0;       // How many plans of the run came before.
  std::string inputs;  // The types, and the values that decide shapes, of all stages so far.
};

// Keeps the plans used most recently, `capacity` for each stage of a run. Thread-safe.
class PlanCache {
 public:
  PlanCache(Threading& threading, size_t capacity)
      : capacity_(capacity), monitor_(threading.NewMonitor()) {}

  // Null if there is none.
  std::shared_ptr<const Plan> Find(const PlanKey& key);
  void Insert(const PlanKey& key, std::shared_ptr<const Plan> plan);

 private:
  using Entries = std::list<std::pair<std::string, std::shared_ptr<const Plan>>>;

  const size_t capacity_;
  const std::unique_ptr<Monitor> monitor_;
  std::map<int, Entries> stages_ ABSL_GUARDED_BY(*monitor_);  // The most recent first.
};

}  // namespace temper
