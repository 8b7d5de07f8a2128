#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sanitizers/reports/finding.h"
#include "sanitizers/seams/scheduler/chooser.h"
#include "sanitizers/seams/scheduler/os_threads.h"
#include "sanitizers/seams/scheduler/trace.h"

namespace temper {

// A run is a livelock after kMaxIdlePoints scheduling points in a row without progress, or after
// kMaxPoints in all. Progress is a notification, an atomic write, or a thread's spawn or end.
inline constexpr int64_t kMaxIdlePoints = 100'000;
inline constexpr int64_t kMaxPoints = 10'000'000;

// An implementation of the thread seam that makes a run repeat exactly. Threads are real, but only
// one runs at a time. Every use of the seam is a scheduling point, at which the schedule decides
// which thread runs next. Time is virtual: each point takes a microsecond, and when all threads
// wait, the clock jumps to the earliest deadline.
//
// The thread that constructs the scheduler is thread 0. Every other thread that uses the scheduler
// must come from Spawn. A deadlock or a livelock prints a finding and aborts.
class Scheduler final : public Threading {
 public:
  explicit Scheduler(Schedule schedule, std::shared_ptr<TraceListener> listener = nullptr);

  // Makes the calling thread continue as thread 0, after the original thread 0 has ended.
  static void ActAsThreadZero();
  // Call this on thread 0 at the end of the run. A thread that has not been joined is a finding.
  void Finish();
  // Call this in a forked child, which has only the calling thread.
  void ForgetOtherThreads();

  const Trace& trace() const { return trace_; }
  int64_t points() const { return points_; }
  const std::vector<Schedule::Switch>& switches() const { return chooser_.record(); }

  std::unique_ptr<Monitor> NewMonitor() override;
  int64_t NewAtomic() override;
  void BeforeAtomic(int64_t atomic, bool writes, Site site) override;
  absl::Duration Now() override;
  absl::Duration spin_time() const override { return absl::Microseconds(2); }

 private:
  class ControlledMonitor;
  class ControlledThread;
  using Action = TraceEvent::Action;

  struct Lock {
    int64_t ordinal;
    int holder = -1;
  };

  struct ThreadState {
    enum class State : uint8_t {
      kRunnable,
      kLocking,
      kAsleep,  // In Monitor::Wait.
      kJoining,
      kEnded,
      kJoined,
      kLostInFork
    };

    int number;
    std::string role;
    State state = State::kRunnable;
    Site site;
    const Lock* lock = nullptr;  // The lock that the thread wants, or waits on.
    int join_target = 0;         // The thread that this thread is joining.
    absl::Duration deadline;
    Action woken_by = Action::kWake;
    FutexSemaphore may_run;
  };
  using State = ThreadState::State;

  absl::StatusOr<std::unique_ptr<Thread>> DoSpawn(std::string_view role,
                                                  absl::AnyInvocable<void()> body,
                                                  Site site) override;

  // The methods below are called inside an IgnoredByTsan, by the one thread that is running.
  ThreadState& Self();
  // A scheduling point. Returns when this thread is no longer blocked and is chosen again.
  void Yield(State state, Site site);
  ThreadState& ChooseNext();
  void ListCandidates();
  void Record(Action action, int64_t object, Site site);
  // Prints a finding that says what each thread is doing, and aborts.
  [[noreturn]] void ReportStuck(std::string_view kind);

  Chooser chooser_;
  const std::shared_ptr<TraceListener> listener_;
  std::optional<CorePin> core_pin_{std::in_place};
  std::deque<ThreadState> threads_;
  int current_ = 0;
  int64_t ordinals_ = 0;
  int64_t points_ = 0;
  int64_t last_progress_ = 0;
  int64_t clock_reads_ = 0;  // Since the last scheduling point.
  absl::Duration now_;
  Trace trace_;
  std::vector<int> runnable_;
  std::vector<int> sleepers_;
};

}  // namespace temper
