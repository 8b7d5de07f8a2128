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

// Collects a workload's findings, and the checks that are deferred until its threads are done. It
// is thread-safe, but has no scheduling points, and TSan sees no ordering through it.
class Journal {
 public:
  // A check must own nothing of the runtime under test, or it would keep that runtime alive.
  using Check = std::function<Verdict(SerialRunner&)>;

  // Checks run in rising order. The order of a check is the engine's sequence number of the work
  // that it concerns, or kAnyTime if it depends on no other check, or kLast.
  static constexpr int64_t kAnyTime = 0;
  static constexpr int64_t kLast = std::numeric_limits<int64_t>::max();

  // `place` goes before the details of what the check finds.
  void Add(int64_t order, std::string place, Check check);
  // Keeps the first verdict that is not clean.
  void Report(Verdict verdict);
  // Calls `action` under the lock that guards the oracles' records. It must not call the runtime.
  void UnderLock(absl::FunctionRef<void()> action);

  // Returns the first reported verdict, or else that of the first check that fails. While work is
  // `in_flight`, only the checks with the order kAnyTime run.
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
