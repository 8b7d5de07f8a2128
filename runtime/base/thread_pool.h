#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/base/threading.h"

namespace temper {

// Runs the parallel loops inside kernels, oneDNN's included. Thread-safe.
class ThreadPool {
 public:
  // `threads` counts the caller, so 1 starts no worker.
  static absl::StatusOr<std::unique_ptr<ThreadPool>> Create(std::shared_ptr<Threading> threading,
                                                            int threads);
  ~ThreadPool();

  int threads() const { return threads_; }

  // Calls `task(0)` to `task(count - 1)` and returns when all have ended. A caller that finds the
  // workers busy runs the same tasks alone, so nesting is safe and results do not depend on load.
  void ParallelFor(int count, absl::FunctionRef<void(int)> task);

  // Covers [0, items) with `range(begin, end)` calls, in parallel if there are enough bytes to pay
  // for it.
  void ParallelRanges(int64_t items, int64_t bytes_per_item,
                      absl::FunctionRef<void(int64_t, int64_t)> range);

 private:
  struct Job;

  ThreadPool(std::shared_ptr<Threading> threading, int threads);
  bool Offer(Job& job);
  void Withdraw();
  void Work();
  void SpinUntil(absl::FunctionRef<bool()> done);

  const std::shared_ptr<Threading> threading_;
  const int threads_;
  const std::unique_ptr<Monitor> monitor_;
  Job* job_ ABSL_GUARDED_BY(*monitor_) = nullptr;
  bool busy_ ABSL_GUARDED_BY(*monitor_) = false;
  bool stopping_ ABSL_GUARDED_BY(*monitor_) = false;
  // These two change only under the lock. They are atomic so that threads can poll them.
  AtomicCounter announcements_;
  AtomicCounter helpers_;
  std::vector<std::unique_ptr<Thread>> workers_;
};

}  // namespace temper
