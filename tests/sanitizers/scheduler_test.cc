#include "sanitizers/seams/scheduler/scheduler.h"

#include <unistd.h>

#include <set>

#include "kernels/common/vendor_scope.h"
#include "sanitizers/gtest/under_schedules.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

using Seam = std::shared_ptr<Threading>;

// Two threads each add one without a lock, so an update is lost if they interleave.
int64_t CountWithoutLock(Threading& threading) {
  AtomicCounter count(threading);
  const auto increment = [&] {
    const int64_t wanted = count.Load() + 1;
    count.Add(wanted - count.Load());
  };
  {
    const auto other = threading.Spawn("counter", increment).value();
    increment();
  }
  return count.Load();
}

std::shared_ptr<Scheduler> CountUnder(const Schedule& schedule) {
  auto scheduler = std::make_shared<Scheduler>(schedule);
  CountWithoutLock(*scheduler);
  scheduler->Finish();
  return scheduler;
}

TEST(Scheduler, RepeatsARunFromItsSeedOrFromItsSwitches) {
  std::set<uint64_t> hashes;
  for (int seed = 0; seed < 40; ++seed) {
    const auto first = CountUnder(Schedule::Seeded(seed));
    hashes.insert(first->trace().hash());
    EXPECT_EQ(CountUnder(Schedule::Seeded(seed))->trace().hash(), first->trace().hash());
    EXPECT_EQ(CountUnder({Schedule::Strategy::kStay, 0, first->switches()})->trace().hash(),
              first->trace().hash());
  }
  EXPECT_GT(hashes.size(), 5);
}

TEST(Scheduler, WakesASleeperSpuriously) {
  int spurious = 0;
  UnderSchedules(40, [&](const Seam& threading) {
    const auto monitor = threading->NewMonitor();
    bool done = false;
    const auto sleeper = threading->Spawn("sleeper", [&] {
      const MonitorLock lock(*monitor);
      while (!done) {
        monitor->Wait();
        spurious += done ? 0 : 1;
      }
    });
    for (const AtomicCounter steps(*threading); threading->Now() < absl::Microseconds(100);)
      steps.Load();
    const MonitorLock lock(*monitor);
    done = true;
    monitor->NotifyAll();
  });
  EXPECT_GT(spurious, 0);
}

TEST(Scheduler, PollingForAnotherThreadIsNoLivelock) {
  UnderSchedules(10, [](const Seam& threading) {
    AtomicCounter flag(*threading);
    const auto setter = threading->Spawn("setter", [&] { flag.Add(1); });
    while (flag.Load() == 0) {
    }
    EXPECT_LT(threading->Now(), absl::Milliseconds(2));
  });
}

TEST(SchedulerDeathTest, ADeadlockNamesEveryWaitAndHowToReplayIt) {
  const auto join_under_lock = [](const Seam& threading) {
    const auto monitor = threading->NewMonitor();
    const MonitorLock lock(*monitor);
    const auto other = threading->Spawn("other", [&] { const MonitorLock again(*monitor); });
  };
  EXPECT_DEATH(UnderSchedules(1, join_under_lock),
               "deadlock.*main 0 joins thread 1.*other 1 wants monitor 1, held by thread 0, at "
               "tests/sanitizers/scheduler_test.cc:.*TEMPER_SCHEDULE=0 ");
}

TEST(SchedulerDeathTest, PollingForWhatNeverComesIsALivelock) {
  const auto poll = [](const Seam& threading) {
    for (const AtomicCounter never(*threading); never.Load() == 0;) {
    }
  };
  EXPECT_DEATH(UnderSchedules(1, poll),
               "livelock.*main 0 runs at tests/sanitizers/scheduler_test.cc");
}

TEST(SchedulerDeathTest, SpinningOnTheClockAloneIsALivelock) {
  const auto spin = [](const Seam& threading) {
    while (threading->Now() < absl::Seconds(1)) {
    }
  };
  EXPECT_DEATH(UnderSchedules(1, spin), "livelock.*main 0 runs");
}

#if __has_feature(thread_sanitizer)
TEST(SchedulerDeathTest, ALockThatTsanWouldNotSeeIsAFinding) {
  const auto lock_for_a_vendor = [](const Seam& threading) {
    const auto monitor = threading->NewMonitor();
    const VendorScope vendor;
    const MonitorLock lock(*monitor);
  };
  EXPECT_DEATH(UnderSchedules(1, lock_for_a_vendor), "hidden-lock: .*scheduler_test.cc");
}
#endif

#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
// TSan reports this error while it holds a lock of the thread's, so freeing memory then would hang.
TEST(SchedulerDeathTest, AUseAfterFreeOnOneThreadNamesItsSchedule) {
  const auto use_after_free = [](const Seam& /*threading*/) {
    std::vector<int> block(100);
    volatile int* const element = block.data();
    block = std::vector<int>();
    *element = 1;
  };
  EXPECT_DEATH(UnderSchedules(1, use_after_free), "heap-use-after-free.*TEMPER_SCHEDULE=0 ");
}
#endif

TEST(SchedulerDeathTest, AFlakyTestStopsAtItsFailingScheduleAndNamesIt) {
  const auto flaky = [] {
    int failures = 0;
    UnderSchedules(100, [&](const Seam& threading) {
      if (CountWithoutLock(*threading) != 2) ADD_FAILURE() << "lost update " << ++failures;
    });
    _exit(failures);
  };
  EXPECT_EXIT(flaky(), ::testing::ExitedWithCode(1),
              "TEMPER_SCHEDULE=[0-9]+ .* --gtest_filter=SchedulerDeathTest.AFlakyTest");
}

}  // namespace
}  // namespace temper
