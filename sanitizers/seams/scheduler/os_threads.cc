#include "sanitizers/seams/scheduler/os_threads.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace temper {

void FutexSemaphore::Release() {
  released_.store(1);
  syscall(SYS_futex, &released_, FUTEX_WAKE_PRIVATE, 1);
}

void FutexSemaphore::Acquire() {
  while (released_.exchange(0) == 0) syscall(SYS_futex, &released_, FUTEX_WAIT_PRIVATE, 0, nullptr);
}

CorePin::CorePin() {
  sched_getaffinity(0, sizeof(allowed_), &allowed_);
  cpu_set_t current = {};
  CPU_SET(sched_getcpu(), &current);
  sched_setaffinity(0, sizeof(current), &current);
}

CorePin::~CorePin() { sched_setaffinity(0, sizeof(allowed_), &allowed_); }

}  // namespace temper
