#include "runtime/base/thread_pool.h"

#include <algorithm>
#include <utility>

namespace temper {

struct ThreadPool::Loop {
  void Drain() {
    for (int64_t index = next.Add(1); index < count; index = next.Add(1))
      task(static_cast<int>(index));
  }

  int count;
  absl::FunctionRef<void(int)> task;
  AtomicCounter next;
  AtomicCounter
      helpers;  // Changes only under the lock. It is atomic so that the owner can poll it.
  bool owner_asleep = false;
};

ThreadPool::Guest::Guest(ThreadPool& pool) : pool_(pool) {
  pool_.Change([&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { pool_.guests_.push_back(&seat_); });
}

ThreadPool::Guest::~Guest() {
  pool_.Change([&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { std::erase(pool_.guests_, &seat_); });
}

void ThreadPool::Guest::Dismiss() {
  // The guest may be gone as soon as the change is made, so nothing of it is read afterwards.
  ThreadPool& pool = pool_;
  pool.Change([&] { seat_.leaving = true; });
}

ThreadPool::ThreadPool(std::shared_ptr<Threading> threading, PoolSize size)
    : threading_(std::move(threading)),
      size_(size),
      monitor_(threading_->NewMonitor()),
      workers_(size.workers),
      changes_(*threading_),
      lifetime_(threading_->NewMonitor()) {
  for (int rank = 0; rank < size.workers; ++rank) workers_[rank].rank = rank;
}

ThreadPool::~ThreadPool() { Join(); }

absl::Status ThreadPool::Start() {
  const MonitorLock lock(*lifetime_);
  for (size_t rank = 0; rank < workers_.size() && !joined_; ++rank) {
    ABSL_ASSIGN_OR_RETURN(auto thread,
                          threading_->Spawn("worker", [this, rank] { Serve(workers_[rank]); }));
    threads_.push_back(std::move(thread));
  }
  return absl::OkStatus();
}

void ThreadPool::Stop() {
  Change([&] {
    for (Seat& worker : workers_) worker.leaving = true;
  });
}

void ThreadPool::Join() {
  const MonitorLock lock(*lifetime_);
  if (std::exchange(joined_, true)) return;
  Stop();
  for (std::unique_ptr<Thread>& thread : threads_) {
    if (!thread->is_current()) thread.reset();
  }
}

void ThreadPool::Change(absl::FunctionRef<void()> change, Site site) {
  bool wake = false;
  {
    const MonitorLock lock(*monitor_, site);
    change();
    for (Seat& worker : workers_) wake = wake || MustWake(worker);
    for (Seat* guest : guests_) wake = wake || MustWake(*guest);
  }
  changes_.Add(1, site);
  if (wake) monitor_->NotifyAll(site);
}

void ThreadPool::Enqueue(Seat& seat, Work work, bool urgent) {
  Change([&] { seat.own.insert(urgent ? seat.own.begin() : seat.own.end(), std::move(work)); });
}

bool ThreadPool::HasCore(const Seat& seat) const {
  return seat.rank < 0 || seat.rank + std::ssize(guests_) < size_.cores;
}

bool ThreadPool::HasLoop(const Seat& seat) const {
  return !loops_.empty() && !seat.leaving && HasCore(seat);
}

std::list<ThreadPool::Work>* ThreadPool::QueueFor(Seat& seat) {
  if (!seat.own.empty()) return &seat.own;
  if (seat.rank < 0) return nullptr;
  // One worker always takes shared work, or else a stream of guests could starve it.
  if (!shared_.own.empty() && (seat.rank == 0 || HasCore(seat))) return &shared_.own;
  for (Seat* guest : guests_) {
    if (!guest->own.empty() && HasCore(seat)) return &guest->own;
  }
  return nullptr;
}

bool ThreadPool::MustWake(Seat& seat) {
  return seat.asleep && (seat.leaving || HasLoop(seat) || QueueFor(seat) != nullptr);
}

void ThreadPool::Serve(Seat& seat) {
  for (bool may_spin = true;;) {
    Loop* loop = nullptr;
    Work work;
    int64_t seen = 0;
    {
      const MonitorLock lock(*monitor_);
      // Loops come first: their owners hold buffers, and others wait for their results.
      if (HasLoop(seat)) {
        loop = loops_.front();
        loop->helpers.Add(1);
      } else if (std::list<Work>* const queue = QueueFor(seat)) {
        work = std::move(queue->front());
        queue->pop_front();
      } else if (seat.leaving) {
        return;
      } else if (may_spin && HasCore(seat)) {
        seen = changes_.Load();
      } else {
        seat.asleep = true;
        while (!MustWake(seat)) monitor_->Wait();
        seat.asleep = false;
        may_spin = true;
        continue;
      }
    }
    may_spin = true;
    if (loop != nullptr) {
      Help(*loop);
    } else if (work != nullptr) {
      work();
    } else {
      may_spin = SpinUntil([&] { return changes_.Load() != seen; });
    }
  }
}

void ThreadPool::ParallelFor(int count, absl::FunctionRef<void(int)> task) {
  if (count < 2 || size_.cores < 2) {
    for (int index = 0; index < count; ++index) task(index);
    return;
  }
  Loop loop{count, task, AtomicCounter(*threading_), AtomicCounter(*threading_)};
  Change([&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { loops_.push_back(&loop); });
  loop.Drain();
  Withdraw(loop);
}

void ThreadPool::ParallelRanges(int64_t items, int64_t bytes_per_item,
                                absl::FunctionRef<void(int64_t, int64_t)> range) {
  constexpr int64_t kBytesPerTask = 16 << 10;
  const int64_t tasks =
      std::clamp<int64_t>(std::min(items, items * bytes_per_item / kBytesPerTask), 1, threads());
  ParallelFor(static_cast<int>(tasks),
              [&](int task) { range(items * task / tasks, items * (task + 1) / tasks); });
}

void ThreadPool::Help(Loop& loop) {
  loop.Drain();
  const MonitorLock lock(*monitor_);
  std::erase(loops_, &loop);
  if (loop.helpers.Add(-1) == 1 && loop.owner_asleep) monitor_->NotifyAll();
}

// The loop lives on its owner's stack, so every helper must have left it before the owner does.
void ThreadPool::Withdraw(Loop& loop) {
  SpinUntil([&] { return loop.helpers.Load() == 0; });
  const MonitorLock lock(*monitor_);
  std::erase(loops_, &loop);
  loop.owner_asleep = true;
  while (loop.helpers.Load() != 0) monitor_->Wait();
}

bool ThreadPool::SpinUntil(absl::FunctionRef<bool()> done) {
  const absl::Duration deadline = threading_->Now() + threading_->spin_time();
  while (!done()) {
    if (threading_->Now() >= deadline) return false;
  }
  return true;
}

}  // namespace temper
