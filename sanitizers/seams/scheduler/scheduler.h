#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sanitizers/reports/finding.h"
#include "sanitizers/seams/scheduler/baton.h"
#include "sanitizers/seams/scheduler/chooser.h"
#include "sanitizers/seams/scheduler/trace.h"

namespace temper {

// Scheduling points that make a livelock: in a row with no notify, atomic write, spawn or thread's
// end, and in all.
inline constexpr int64_t kMaxIdlePoints = 100'000;
inline constexpr int64_t kMaxPoints = 10'000'000;

// The thread seam under control. Threads are real, but one runs at a time, and the schedule decides
// which at every use of the seam. Time is virtual: each point takes a microsecond, and when all
// threads sleep the clock jumps to the first deadline. So a run repeats exactly.
//
// The thread that makes it is thread 0. Every other thread that uses it must come from Spawn.
// Deadlock and livelock print a finding and abort.
class Scheduler final : public Threading {
 public:
  explicit Scheduler(Schedule schedule, std::shared_ptr<TraceListener> listener = nullptr);

  // For a thread that goes on where thread 0 has ended.
  static void ActAsThreadZero();
  // On thread 0, at the end. A thread that has not been joined by then is a finding.
  void Finish();
  // In a forked child, which has only the calling thread.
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
    enum class Is : uint8_t { kRunnable, kLocking, kAsleep, kJoining, kEnded, kJoined, kGone };

    int number;
    std::string role;
    Is is = Is::kRunnable;
    Site site;
    const Lock* lock = nullptr;  // That it wants, or sleeps on.
    int joins = 0;
    absl::Duration deadline;
    Action woken_by = Action::kWake;
    Baton baton;
  };
  using Is = ThreadState::Is;

  absl::StatusOr<std::unique_ptr<Thread>> DoSpawn(std::string_view role,
                                                  absl::AnyInvocable<void()> body,
                                                  Site site) override;

  // All the rest is called while Unobserved, by the one thread that runs.
  ThreadState& Self();
  // A scheduling point. Returns when this thread is chosen again and what it waits for has come.
  void Yield(Is is, Site site);
  ThreadState& ChooseNext();
  void ListCandidates();
  void Record(Action action, int64_t object, Site site);
  [[noreturn]] void Stuck(std::string_view kind);

  Chooser chooser_;
  const std::shared_ptr<TraceListener> listener_;
  std::optional<OneCore> core_{std::in_place};
  std::deque<ThreadState> threads_;
  int current_ = 0;
  int64_t ordinals_ = 0;
  int64_t points_ = 0;
  int64_t last_progress_ = 0;
  int64_t clock_reads_ = 0;  // Since the last point.
  absl::Duration now_;
  Trace trace_;
  std::vector<int> runnable_;
  std::vector<int> sleepers_;
};

}  // namespace temper
