#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

// The services that the scheduler needs from Linux.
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

// Starts `body` on another thread, and waits for its end when destroyed. TSan sees the ordering
// that a thread's start and join imply.
class OsThread {
 public:
  // Under a sanitizer, starting and ending threads takes a third of a short run's time. While reuse
  // is on, a thread therefore outlives its body, and keeps its thread-local variables. It is off by
  // default, and must be off in a forked child.
  static void SetReuse(bool on);
  // Offers the threads that have been joined so far to later objects. Call it between runs: a
  // thread that had two bodies in one run would order them, and hide their races from TSan.
  static void RecycleJoined();

  explicit OsThread(std::function<void()> body);
  OsThread(const OsThread&) = delete;
  OsThread& operator=(const OsThread&) = delete;
  ~OsThread();

 private:
  class Reusable;
  struct Pool;
  static Pool& ThePool();

  Reusable* reused_ = nullptr;  // The pool owns it.
  std::jthread own_;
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
