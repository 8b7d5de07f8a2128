#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"

#include "repro/launch/verdict.h"
#include "repro/run/workload/serial_runner.h"

namespace temper {

// Collects what a workload's threads saw, to be checked once they are done. Thread-safe, yet it
// orders nothing in TSan's eyes, and has no scheduling points.
class Journal {
 public:
  // It may own nothing of the runtime under test, or it would keep that alive.
  using Check = std::function<Verdict(SerialRunner&)>;

  // The order of a check is the engine's sequence number of its work, or one of these.
  static constexpr int64_t kAnyTime = 0;
  static constexpr int64_t kLast = std::numeric_limits<int64_t>::max();

  void Add(int64_t order, std::string place, Check check);
  // Keeps the first that is not clean.
  void Report(Verdict verdict);
  void UnderLock(absl::FunctionRef<void()> action);

  // While work is in flight, only the checks that hold at any time can be made.
  Verdict Verify(SerialRunner& serial, bool in_flight);

 private:
  struct Entry {
    int64_t order;
    std::string place;
    Check check;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
  Verdict first_ = std::nullopt;
};

}  // namespace temper
