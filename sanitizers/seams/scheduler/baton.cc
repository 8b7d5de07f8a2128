#include "sanitizers/seams/scheduler/baton.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace temper {

void Baton::Give() {
  given_.store(1);
  syscall(SYS_futex, &given_, FUTEX_WAKE_PRIVATE, 1);
}

void Baton::Await() {
  while (given_.exchange(0) == 0) syscall(SYS_futex, &given_, FUTEX_WAIT_PRIVATE, 0, nullptr);
}

OneCore::OneCore() {
  sched_getaffinity(0, sizeof(allowed_), &allowed_);
  cpu_set_t current = {};
  CPU_SET(sched_getcpu(), &current);
  sched_setaffinity(0, sizeof(current), &current);
}

OneCore::~OneCore() { sched_setaffinity(0, sizeof(allowed_), &allowed_); }

}  // namespace temper
