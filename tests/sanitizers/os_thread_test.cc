#include <unistd.h>

#include "sanitizers/seams/scheduler/os_threads.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

pid_t IdOfAnOsThread() {
  pid_t id = 0;
  {
    const OsThread thread([&] { id = gettid(); });
  }
  return id;
}

// Reused threads never end, so the test has a process of its own.
TEST(OsThreadDeathTest, IsReusedOnlyInALaterRunAndOnlyWhenAsked) {
  const auto check = [] {
    OsThread::SetReuse(true);
    const pid_t first = IdOfAnOsThread();
    const pid_t second = IdOfAnOsThread();
    TEMPER_CHECK(first != second);
    OsThread::RecycleJoined();
    TEMPER_CHECK(IdOfAnOsThread() == second);
    OsThread::SetReuse(false);
    TEMPER_CHECK(IdOfAnOsThread() != first);
    _exit(0);
  };
  EXPECT_EXIT(check(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace temper
