#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/base/threading.h"

namespace temper {

struct PoolSize {
  int threads = 1;  // The parts into which a kernel divides a loop.
  int cores = 1;    // How many threads may be busy at once, guests included.
  int workers = 0;  // How many to start.
};

// One set of threads for the engine's tasks and for the parallel loops inside kernels, oneDNN's
// included, so that the two never compete for cores. Thread-safe.
class ThreadPool {
 public:
  using Work = absl::AnyInvocable<void()>;

 private:
  // A worker or a guest. The pool's lock guards it.
  struct Seat {
    int rank = -1;  // Among the workers. The highest give way to guests.
    std::list<Work> own;
    bool asleep = false;
    bool leaving = false;
  };

 public:
  // A caller's thread that works for the pool, and so takes the core of one worker.
  class Guest {
   public:
    explicit Guest(ThreadPool& pool);
    Guest(const Guest&) = delete;
    Guest& operator=(const Guest&) = delete;
    ~Guest();

    // For the guest, or for a worker that gets there first.
    void Post(Work work) { pool_.Enqueue(seat_, std::move(work), /*urgent=*/false); }
    // Runs what was posted to it, and helps with loops, until it is dismissed and has no work left.
    void Serve() { pool_.Serve(seat_); }
    void Dismiss();

   private:
    ThreadPool& pool_;
    Seat seat_;
  };

  ThreadPool(std::shared_ptr<Threading> threading, PoolSize size);
  ~ThreadPool();
  // After a failure, the workers that did start still need Join.
  absl::Status Start();

  int threads() const { return size_.threads; }
  int cores() const { return size_.cores; }

  // Calls `task(0)` to `task(count - 1)` and returns when all have ended. The caller runs those
  // that no idle thread takes, so nesting is safe and results do not depend on load.
  void ParallelFor(int count, absl::FunctionRef<void(int)> task);

  // Covers [0, items) with `range(begin, end)` calls, in parallel if there are enough bytes to pay
  // for it.
  void ParallelRanges(int64_t items, int64_t bytes_per_item,
                      absl::FunctionRef<void(int64_t, int64_t)> range);

  // Urgent work goes before all that is not.
  void Post(Work work, bool urgent) { Enqueue(shared_, std::move(work), urgent); }
  void PostTo(int worker, Work work, bool urgent) {
    Enqueue(workers_[worker], std::move(work), urgent);
  }

  // The workers end once they have no work.
  void Stop();
  // Stops, and waits until all workers but the calling one have ended.
  void Join();

 private:
  struct Loop;

  // Makes a change under the lock, and wakes the threads that it gives something to do.
  void Change(absl::FunctionRef<void()> change, Site site = Site::current());
  void Enqueue(Seat& seat, Work work, bool urgent);
  void Serve(Seat& seat);
  void Help(Loop& loop);
  void Withdraw(Loop& loop);
  bool SpinUntil(absl::FunctionRef<bool()> done);

  bool HasCore(const Seat& seat) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  bool HasLoop(const Seat& seat) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  // Null if there is no work that `seat` may take.
  std::list<Work>* QueueFor(Seat& seat) ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  bool MustWake(Seat& seat) ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);

  const std::shared_ptr<Threading> threading_;
  const PoolSize size_;
  const std::unique_ptr<Monitor> monitor_;
  std::vector<Seat> workers_;
  Seat shared_;  // Holds the work for any worker.
  std::vector<Seat*> guests_ ABSL_GUARDED_BY(*monitor_);
  std::vector<Loop*> loops_ ABSL_GUARDED_BY(*monitor_);  // Those that may have tasks left.
  AtomicCounter changes_;  // What idle threads poll before they sleep.
  const std::unique_ptr<Monitor> lifetime_;
  std::vector<std::unique_ptr<Thread>> threads_ ABSL_GUARDED_BY(*lifetime_);
  bool joined_ ABSL_GUARDED_BY(*lifetime_) = false;
};

}  // namespace temper
