#include "sanitizers/seams/scheduler/os_threads.h"

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cfenv>
#include <list>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"

#include "sanitizers/config/ignored_by_tsan.h"

namespace temper {

void FutexSemaphore::Release() {
  released_.store(1);
  syscall(SYS_futex, &released_, FUTEX_WAKE_PRIVATE, 1);
}

void FutexSemaphore::Acquire() {
  while (released_.exchange(0) == 0) syscall(SYS_futex, &released_, FUTEX_WAIT_PRIVATE, 0, nullptr);
}

// A thread that runs one body after another, and never ends.
class OsThread::Reusable {
 public:
  Reusable() {
    sem_init(&started_, 0, 0);
    sem_init(&ended_, 0, 0);
  }

  // As a new thread would, the body gets its starter's floating-point environment and core.
  void Start(std::function<void()> body) {
    body_ = std::move(body);
    std::fegetenv(&floating_point_);
    const int core = sched_getcpu();
    if (!thread_.joinable()) {
      thread_ = std::thread([this] { Serve(); });
    } else if (core != core_) {
      cpu_set_t cores = {};
      CPU_SET(core, &cores);
      pthread_setaffinity_np(thread_.native_handle(), sizeof(cores), &cores);
    }
    core_ = core;
    sem_post(&started_);
  }

  void AwaitEnd() { Await(ended_); }

 private:
  static void Await(sem_t& semaphore) {
    while (sem_wait(&semaphore) != 0) {  // A signal interrupted the wait.
    }
  }

  [[noreturn]] void Serve() {
    for (;;) {
      Await(started_);
      std::fesetenv(&floating_point_);
      std::exchange(body_, nullptr)();
      sem_post(&ended_);
    }
  }

  sem_t started_ = {};
  sem_t ended_ = {};
  std::function<void()> body_;
  std::fenv_t floating_point_ = {};
  int core_ = -1;
  std::thread thread_;
};

// Use it only inside an IgnoredByTsan.
struct OsThread::Pool {
  std::atomic<bool> is_on = false;
  std::mutex mutex;  // Guards the members below.
  std::list<Reusable> all;
  std::vector<Reusable*> idle;
  std::vector<Reusable*> joined;
};

OsThread::Pool& OsThread::ThePool() {
  static absl::NoDestructor<Pool> pool;
  return *pool;
}

void OsThread::SetReuse(bool on) {
  const IgnoredByTsan ignored_by_tsan;
  ThePool().is_on = on;
}

void OsThread::RecycleJoined() {
  const IgnoredByTsan ignored_by_tsan;
  Pool& pool = ThePool();
  if (!pool.is_on) return;
  const std::scoped_lock lock(pool.mutex);
  pool.idle.insert(pool.idle.end(), pool.joined.begin(), pool.joined.end());
  pool.joined.clear();
}

OsThread::OsThread(std::function<void()> body) {
  if (const IgnoredByTsan ignored_by_tsan; ThePool().is_on) {
    Pool& pool = ThePool();
    const std::scoped_lock lock(pool.mutex);
    if (pool.idle.empty()) pool.idle.push_back(&pool.all.emplace_back());
    reused_ = pool.idle.back();
    pool.idle.pop_back();
  }
  if (reused_ != nullptr) {
    reused_->Start(std::move(body));
  } else {
    own_ = std::jthread(std::move(body));
  }
}

OsThread::~OsThread() {
  if (reused_ == nullptr) return;
  reused_->AwaitEnd();
  const IgnoredByTsan ignored_by_tsan;
  const std::scoped_lock lock(ThePool().mutex);
  ThePool().joined.push_back(reused_);
}

CorePin::CorePin() {
  sched_getaffinity(0, sizeof(allowed_), &allowed_);
  cpu_set_t current = {};
  CPU_SET(sched_getcpu(), &current);
  sched_setaffinity(0, sizeof(current), &current);
}

CorePin::~CorePin() { sched_setaffinity(0, sizeof(allowed_), &allowed_); }

}  // namespace temper
