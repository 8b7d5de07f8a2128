#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/base/threading.h"
#include "runtime/base/tuning.h"

namespace temper {

struct PoolSize {
  int threads = 1;  // The number of parts into which a kernel divides a loop.
  int cores = 1;    // How many threads may be busy at once, helping callers included.
  int workers = 0;  // How many threads to start.
  int64_t bytes_per_task = Tuning().bytes_per_task;  // The smallest part of ParallelRanges.
};

// One set of threads for the engine's tasks and for the parallel loops inside kernels, oneDNN's
// included, so that the two never compete for cores. Thread-safe. The runtime owns the pool, and a
// kernel uses only threads(), ParallelFor and ParallelRanges:
//
//   args.pool.ParallelRanges(rows, bytes_per_row, [&](int64_t begin, int64_t end) { ... });
class ThreadPool {
 public:
  using Work = absl::AnyInvocable<void()>;

 private:
  // The state of a worker or of a helping caller. The pool's lock guards it.
  struct ThreadState {
    // This worker's index, or -1 for a caller's thread. While N callers help, the N
    // highest-numbered workers take no shared work.
    int worker_index = -1;
    std::list<Work> queue;  // Work that was posted to this thread.
    bool asleep = false;
    bool stopping = false;  // The thread returns from Serve once it has no work.
  };

 public:
  // While this object exists, the thread that made it counts as one of the pool's busy threads.
  class HelpingCaller {
   public:
    explicit HelpingCaller(ThreadPool& pool);
    HelpingCaller(const HelpingCaller&) = delete;
    HelpingCaller& operator=(const HelpingCaller&) = delete;
    ~HelpingCaller();

    // Queues work for this caller. An idle worker may take it first.
    void Post(Work work) { pool_.Enqueue(state_.queue, std::move(work), /*urgent=*/false); }
    // Runs the posted work and helps with loops, until Release was called and no work is left.
    void Serve() { pool_.Serve(state_); }
    // Lets Serve return. Any thread may call this.
    void Release();

   private:
    ThreadPool& pool_;
    ThreadState state_;
  };

  ThreadPool(std::shared_ptr<Threading> threading, PoolSize size);
  ~ThreadPool();
  // Starts the workers. If that fails, those that did start run until Join.
  absl::Status Start();

  int threads() const { return size_.threads; }
  int cores() const { return size_.cores; }

  // Calls `task(0)` to `task(count - 1)`, possibly at once on several threads, and returns when all
  // have ended. The caller runs the calls that no idle thread takes, so loops may nest.
  void ParallelFor(int count, absl::FunctionRef<void(int)> task);

  // Calls `range(begin, end)` for disjoint ranges that cover [0, items). They run in parallel if
  // there are enough bytes to pay for that. The ranges depend on threads(), but never on the load.
  void ParallelRanges(int64_t items, int64_t bytes_per_item,
                      absl::FunctionRef<void(int64_t, int64_t)> range);

  // These queue work for any worker, or for one. Urgent work goes to the front of the queue.
  void Post(Work work, bool urgent) { Enqueue(shared_queue_, std::move(work), urgent); }
  void PostTo(int worker, Work work, bool urgent) {
    Enqueue(workers_[worker].queue, std::move(work), urgent);
  }

  // Tells the workers to end once they have no work.
  void Stop();
  // Calls Stop, and waits until all workers but the calling one have ended.
  void Join();

 private:
  struct Loop;

  // Calls `change` under the lock, and wakes the threads that then have something to do.
  void ChangeAndWake(absl::FunctionRef<void()> change, Site site = Site::current());
  void Enqueue(std::list<Work>& queue, Work work, bool urgent);
  void Serve(ThreadState& state);
  void HelpWithLoop(Loop& loop);
  void FinishLoop(Loop& loop);
  // Polls `done` for at most Threading::spin_time, and returns whether it became true.
  bool SpinUntil(absl::FunctionRef<bool()> done);

  // Returns false for a worker whose core a helping caller has taken.
  bool HasCore(const ThreadState& state) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  bool HasLoop(const ThreadState& state) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  // Returns the queue from which the thread may take work, or null if there is none.
  std::list<Work>* QueueFor(ThreadState& state) ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  bool MustWake(ThreadState& state) ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);

  const std::shared_ptr<Threading> threading_;
  const PoolSize size_;
  const std::unique_ptr<Monitor> monitor_;
  std::vector<ThreadState> workers_;
  std::list<Work> shared_queue_;  // Work for any worker.
  std::vector<ThreadState*> callers_ ABSL_GUARDED_BY(*monitor_);
  std::vector<Loop*> loops_ ABSL_GUARDED_BY(*monitor_);  // Loops with calls left to take.
  AtomicCounter changes_;  // Counts changes. Idle threads poll it before they sleep.
  const std::unique_ptr<Monitor> threads_monitor_;
  std::vector<std::unique_ptr<Thread>> threads_ ABSL_GUARDED_BY(*threads_monitor_);
  bool joined_ ABSL_GUARDED_BY(*threads_monitor_) = false;
};

}  // namespace temper
