#pragma once

#include <atomic>
#include <memory>
#include <source_location>

#include "absl/base/thread_annotations.h"
#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"

#include "runtime/base/status.h"

// The thread seam. The runtime starts threads, locks, waits and reads the clock only through
// `Threading`, so that a test can take over every scheduling decision. Give an implementation to
// RuntimeOptions::threading.
namespace temper {

// The place in the source from which the seam is called, for traces.
using Site = std::source_location;

// A running thread. The destructor joins it, and so must run on another thread.
class Thread {
 public:
  virtual ~Thread() = default;
  // Returns whether the caller is this thread.
  virtual bool is_current() const = 0;
};

// A mutex, which is not recursive, with one condition variable. Lock it with MonitorLock.
class ABSL_LOCKABLE Monitor {
 public:
  virtual ~Monitor() = default;
  virtual void Lock(Site site) ABSL_EXCLUSIVE_LOCK_FUNCTION() = 0;
  virtual void Unlock(Site site) ABSL_UNLOCK_FUNCTION() = 0;
  // Releases the mutex while it waits. Returns when notified, when Threading::Now reaches
  // `deadline`, or spuriously.
  void Wait(absl::Duration deadline = absl::InfiniteDuration(), Site site = Site::current())
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(this) {
    DoWait(deadline, site);
  }
  // Wakes all waiting threads. The caller need not hold the mutex.
  void NotifyAll(Site site = Site::current()) { DoNotifyAll(site); }

 private:
  virtual void DoWait(absl::Duration deadline, Site site) = 0;
  virtual void DoNotifyAll(Site site) = 0;
};

// An implementation must be thread-safe, and must outlive the threads and monitors that it makes.
class Threading {
 public:
  virtual ~Threading() = default;
  // Starts a thread that runs `body`, or fails with ResourceExhausted. `role` names the thread in
  // reports.
  absl::StatusOr<std::unique_ptr<Thread>> Spawn(std::string_view role,
                                                absl::AnyInvocable<void()> body,
                                                Site site = Site::current()) {
    return DoSpawn(role, std::move(body), site);
  }
  // Never returns null.
  virtual std::unique_ptr<Monitor> NewMonitor() = 0;
  // Returns an id for a new AtomicCounter. Unlike an address, the id is the same in every run.
  virtual int64_t NewAtomic() = 0;
  // Called before each access to that counter.
  virtual void BeforeAtomic(int64_t atomic, bool writes, Site site) = 0;
  // Returns a monotonic time, from an arbitrary origin.
  virtual absl::Duration Now() = 0;
  // Returns how long an idle thread may poll for work before it sleeps.
  virtual absl::Duration spin_time() const = 0;

 private:
  virtual absl::StatusOr<std::unique_ptr<Thread>> DoSpawn(std::string_view role,
                                                          absl::AnyInvocable<void()> body,
                                                          Site site) = 0;
};

// Returns the standard library's threads. The default spin time bridges the gap between two kernels
// of a model; a shorter one saves CPU time and adds latency.
std::shared_ptr<Threading> SystemThreading(absl::Duration spin_time = absl::Microseconds(500));

// Returns the number of cores that this process may run on, or fewer if its control group has a CPU
// quota. The result is from 1 to kMaxThreads.
int AvailableCores();

// Holds a monitor's mutex until it is destroyed.
class ABSL_SCOPED_LOCKABLE MonitorLock {
 public:
  explicit MonitorLock(Monitor& monitor, Site site = Site::current())
      ABSL_EXCLUSIVE_LOCK_FUNCTION(monitor)
      : monitor_(monitor), site_(site) {
    monitor_.Lock(site_);
  }
  MonitorLock(const MonitorLock&) = delete;
  MonitorLock& operator=(const MonitorLock&) = delete;
  ~MonitorLock() ABSL_UNLOCK_FUNCTION() { monitor_.Unlock(site_); }

 private:
  Monitor& monitor_;
  Site site_;
};

// A sequentially consistent counter that reports each access to the seam.
class AtomicCounter {
 public:
  explicit AtomicCounter(Threading& threading)
      : threading_(threading), name_(threading.NewAtomic()) {}

  int64_t Load(Site site = Site::current()) const {
    threading_.BeforeAtomic(name_, /*writes=*/false, site);
    return value_.load();
  }
  // Returns the value before the addition.
  int64_t Add(int64_t amount, Site site = Site::current()) {
    threading_.BeforeAtomic(name_, /*writes=*/true, site);
    return value_.fetch_add(amount);
  }

 private:
  Threading& threading_;
  const int64_t name_;
  std::atomic<int64_t> value_ = 0;
};

}  // namespace temper
