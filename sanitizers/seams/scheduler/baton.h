#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>

namespace temper {

// Lets one thread sleep until another hands it the right to run. It uses a raw futex, which TSan
// does not take for synchronisation as it would a semaphore. Use it while Unobserved.
class Baton {
 public:
  void Give();
  void Await();

 private:
  std::atomic<uint32_t> given_ = 0;
};

// Keeps the calling thread, and those that it starts, on its current core. Threads that take turns
// then wake one another without an interrupt between cores, which is several times faster.
class OneCore {
 public:
  OneCore();
  ~OneCore();

 private:
  cpu_set_t allowed_ = {};
};

}  // namespace temper
