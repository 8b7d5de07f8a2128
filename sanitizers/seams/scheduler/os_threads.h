#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>

// The two services that the scheduler needs from Linux.
namespace temper {

// A binary semaphore, on which a thread sleeps until the scheduler lets it run. It uses a raw
// futex, because TSan would take a POSIX semaphore as ordering the threads. Use it only inside an
// IgnoredByTsan.
class FutexSemaphore {
 public:
  void Release();
  void Acquire();

 private:
  std::atomic<uint32_t> released_ = 0;
};

// While this object lives, the calling thread stays on its current core, as do the threads that it
// starts. Threads that take turns then wake one another without an interrupt between cores, which
// is several times faster.
class CorePin {
 public:
  CorePin();
  ~CorePin();

 private:
  cpu_set_t allowed_ = {};
};

}  // namespace temper
