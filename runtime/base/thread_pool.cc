#include "runtime/base/thread_pool.h"

#include <algorithm>
#include <new>
#include <utility>

#include "runtime/base/process.h"

namespace temper {

struct ThreadPool::Loop {
  void Drain() {
    const WorkLabel as_owner(label);
    for (int64_t index = next.Add(1); index < count; index = next.Add(1))
      task(static_cast<int>(index));
  }
  // Returns false if a call found the heap exhausted. The exception must not leave a helper, nor
  // end the loop while a helper is in it.
  bool TryToDrain() {
    try {
      Drain();
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  int count;
  absl::FunctionRef<void(int)> task;
  AtomicCounter next;
  // How many other threads are in Drain. It changes only under the pool's lock, and is atomic so
  // that the thread that started the loop, its owner, can poll it.
  AtomicCounter helpers;
  bool owner_asleep = false;
  const void* label = WorkLabel::Current();
  bool helpers_succeeded = true;  // The pool's lock guards this until the last helper has left.
};

ThreadPool::HelpingCaller::HelpingCaller(ThreadPool& pool) : pool_(pool) {
  pool_.ChangeAndWake([&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { pool_.callers_.push_back(&state_); });
}

ThreadPool::HelpingCaller::~HelpingCaller() {
  pool_.ChangeAndWake([&]()
                          ABSL_NO_THREAD_SAFETY_ANALYSIS { std::erase(pool_.callers_, &state_); });
}

void ThreadPool::HelpingCaller::Release() {
  // The caller may destroy this object as soon as the change is made, so the pool is read first.
  ThreadPool& pool = pool_;
  pool.ChangeAndWake([&] { state_.stopping = true; });
}

ThreadPool::ThreadPool(std::shared_ptr<Threading> threading, PoolSize size)
    : threading_(std::move(threading)),
      size_(size),
      monitor_(threading_->NewMonitor()),
      workers_(size.workers),
      changes_(*threading_),
      threads_monitor_(threading_->NewMonitor()) {
  for (int worker_index = 0; worker_index < size.workers; ++worker_index)
    workers_[worker_index].worker_index = worker_index;
}

ThreadPool::~ThreadPool() { Join(); }

absl::Status ThreadPool::Start() {
  const MonitorLock lock(*threads_monitor_);
  for (size_t worker_index = 0; worker_index < workers_.size() && !joined_; ++worker_index) {
    ABSL_ASSIGN_OR_RETURN(auto thread, threading_->Spawn("worker", [this, worker_index] {
      Serve(workers_[worker_index]);
    }));
    threads_.push_back(std::move(thread));
  }
  return absl::OkStatus();
}

void ThreadPool::Stop() {
  ChangeAndWake([&] {
    for (ThreadState& worker : workers_) worker.stopping = true;
  });
}

void ThreadPool::Join() {
  const MonitorLock lock(*threads_monitor_);
  if (std::exchange(joined_, true)) return;
  Stop();
  for (std::unique_ptr<Thread>& thread : threads_) {
    if (!thread->is_current()) thread.reset();
  }
}

void ThreadPool::ChangeAndWake(absl::FunctionRef<void()> change, Site site) {
  bool wake = false;
  {
    const MonitorLock lock(*monitor_, site);
    change();
    for (ThreadState& worker : workers_) wake = wake || MustWake(worker);
    for (ThreadState* caller : callers_) wake = wake || MustWake(*caller);
  }
  changes_.Add(1, site);
  if (wake) monitor_->NotifyAll(site);
}

void ThreadPool::Enqueue(std::list<Work>& queue, Work work, bool urgent) {
  ChangeAndWake([&] { queue.insert(urgent ? queue.begin() : queue.end(), std::move(work)); });
}

bool ThreadPool::HasCore(const ThreadState& state) const {
  return state.worker_index < 0 || state.worker_index + std::ssize(callers_) < size_.cores;
}

bool ThreadPool::HasLoop(const ThreadState& state) const {
  return !loops_.empty() && !state.stopping && HasCore(state);
}

std::list<ThreadPool::Work>* ThreadPool::QueueFor(ThreadState& state) {
  if (!state.queue.empty()) return &state.queue;
  if (state.worker_index < 0) return nullptr;
  // Worker 0 always takes shared work, which a steady supply of callers could otherwise starve.
  if (!shared_queue_.empty() && (state.worker_index == 0 || HasCore(state))) return &shared_queue_;
  for (ThreadState* caller : callers_) {
    if (!caller->queue.empty() && HasCore(state)) return &caller->queue;
  }
  return nullptr;
}

bool ThreadPool::MustWake(ThreadState& state) {
  return state.asleep && (state.stopping || HasLoop(state) || QueueFor(state) != nullptr);
}

void ThreadPool::Serve(ThreadState& state) {
  for (bool may_spin = true;;) {
    Loop* loop = nullptr;
    Work work;
    int64_t seen = 0;
    {
      const MonitorLock lock(*monitor_);
      // Loops come first: their owners hold buffers, and others wait for their results.
      if (HasLoop(state)) {
        loop = loops_.front();
        loop->helpers.Add(1);
      } else if (std::list<Work>* const queue = QueueFor(state)) {
        work = std::move(queue->front());
        queue->pop_front();
      } else if (state.stopping) {
        return;
      } else if (may_spin && HasCore(state)) {
        seen = changes_.Load();
      } else {
        state.asleep = true;
        while (!MustWake(state)) monitor_->Wait();
        state.asleep = false;
        may_spin = true;
        continue;
      }
    }
    may_spin = true;
    if (loop != nullptr) {
      HelpWithLoop(*loop);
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
  ChangeAndWake([&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { loops_.push_back(&loop); });
  const bool succeeded = loop.TryToDrain();
  FinishLoop(loop);
  if (!succeeded || !loop.helpers_succeeded) throw std::bad_alloc();
}

void ThreadPool::ParallelRanges(int64_t items, int64_t bytes_per_item,
                                absl::FunctionRef<void(int64_t, int64_t)> range) {
  const int64_t tasks = std::clamp<int64_t>(
      std::min(items, items * bytes_per_item / size_.bytes_per_task), 1, threads());
  ParallelFor(static_cast<int>(tasks),
              [&](int task) { range(items * task / tasks, items * (task + 1) / tasks); });
}

void ThreadPool::HelpWithLoop(Loop& loop) {
  const bool succeeded = loop.TryToDrain();
  const MonitorLock lock(*monitor_);
  if (!succeeded) loop.helpers_succeeded = false;
  std::erase(loops_, &loop);
  if (loop.helpers.Add(-1) == 1 && loop.owner_asleep) monitor_->NotifyAll();
}

// The loop lives on its owner's stack, so every helper must have left it before the owner does.
void ThreadPool::FinishLoop(Loop& loop) {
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
