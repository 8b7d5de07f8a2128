#include "runtime/base/thread_pool.h"

#include <algorithm>
#include <utility>

#include "runtime/base/limits.h"

namespace temper {

struct ThreadPool::Job {
  void Drain() {
    for (int64_t index = next.Add(1); index < count; index = next.Add(1))
      task(static_cast<int>(index));
  }

  int count;
  absl::FunctionRef<void(int)> task;
  AtomicCounter next;
};

ThreadPool::ThreadPool(std::shared_ptr<Threading> threading, int threads)
    : threading_(std::move(threading)),
      threads_(threads),
      monitor_(threading_->NewMonitor()),
      announcements_(*threading_),
      helpers_(*threading_) {}

absl::StatusOr<std::unique_ptr<ThreadPool>> ThreadPool::Create(std::shared_ptr<Threading> threading,
                                                               int threads) {
  if (threads < 1 || threads > kMaxThreads)
    return Invalid("expected 1 to ", kMaxThreads, " threads, got ", threads);
  std::unique_ptr<ThreadPool> pool(new ThreadPool(std::move(threading), threads));
  for (int i = 1; i < threads; ++i) {
    ABSL_ASSIGN_OR_RETURN(auto worker,
                          pool->threading_->Spawn([self = pool.get()] { self->Work(); }));
    pool->workers_.push_back(std::move(worker));
  }
  return pool;
}

ThreadPool::~ThreadPool() {
  {
    const MonitorLock lock(*monitor_);
    stopping_ = true;
    announcements_.Add(1);
  }
  monitor_->NotifyAll(Site::current());
  workers_.clear();
}

void ThreadPool::ParallelFor(int count, absl::FunctionRef<void(int)> task) {
  Job job{count, task, AtomicCounter(*threading_)};
  const bool shared = count > 1 && threads_ > 1 && Offer(job);
  job.Drain();
  if (shared) Withdraw();
}

void ThreadPool::ParallelRanges(int64_t items, int64_t bytes_per_item,
                                absl::FunctionRef<void(int64_t, int64_t)> range) {
  constexpr int64_t kBytesPerTask = 16 << 10;
  const int64_t tasks =
      std::clamp<int64_t>(std::min(items, items * bytes_per_item / kBytesPerTask), 1, threads_);
  ParallelFor(static_cast<int>(tasks),
              [&](int task) { range(items * task / tasks, items * (task + 1) / tasks); });
}

bool ThreadPool::Offer(Job& job) {
  {
    const MonitorLock lock(*monitor_);
    if (busy_) return false;
    busy_ = true;
    job_ = &job;
    announcements_.Add(1);
  }
  monitor_->NotifyAll(Site::current());
  return true;
}

// The job lives on its caller's stack, so every helper must have left it before the caller does.
void ThreadPool::Withdraw() {
  SpinUntil([&] { return helpers_.Load() == 0; });
  const MonitorLock lock(*monitor_);
  job_ = nullptr;
  while (helpers_.Load() != 0) monitor_->Wait(Site::current());
  busy_ = false;
}

void ThreadPool::Work() {
  for (int64_t seen = 0;;) {
    SpinUntil([&] { return announcements_.Load() != seen; });
    Job* job = nullptr;
    {
      const MonitorLock lock(*monitor_);
      while (announcements_.Load() == seen) monitor_->Wait(Site::current());
      if (stopping_) return;
      seen = announcements_.Load();
      if (job_ == nullptr) continue;
      job = job_;
      helpers_.Add(1);
    }
    job->Drain();
    {
      const MonitorLock lock(*monitor_);
      helpers_.Add(-1);
    }
    monitor_->NotifyAll(Site::current());
  }
}

void ThreadPool::SpinUntil(absl::FunctionRef<bool()> done) {
  const absl::Duration deadline = threading_->Now() + threading_->spin_time();
  while (!done() && threading_->Now() < deadline) {
  }
}

}  // namespace temper
