#pragma once

#include <list>
#include <memory>
#include <string>
#include <utility>

#include "runtime/base/threading.h"
#include "runtime/plan/plan.h"

namespace temper {

// Keeps the plans used most recently. Thread-safe.
class PlanCache {
 public:
  PlanCache(Threading& threading, size_t capacity)
      : capacity_(capacity), monitor_(threading.NewMonitor()) {}

  // Null if there is none.
  std::shared_ptr<const Plan> Find(const std::string& key);
  void Insert(std::string key, std::shared_ptr<const Plan> plan);

 private:
  using Entries = std::list<std::pair<std::string, std::shared_ptr<const Plan>>>;

  const size_t capacity_;
  const std::unique_ptr<Monitor> monitor_;
  Entries entries_ ABSL_GUARDED_BY(*monitor_);  // The most recent first.
};

}  // namespace temper
