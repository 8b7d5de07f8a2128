#include "sanitizers/seams/scheduler/scheduler.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"

#include "sanitizers/config/ignored_by_tsan.h"
#include "sanitizers/reports/source_kind.h"
#include "sanitizers/reports/stack_frame.h"

namespace temper {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a thread's own identity.
thread_local int own_number = -1;

bool IsInHarness(Site site) { return SourceKindOf(site.file_name()) == SourceKind::kHarness; }

std::string ForSignature(Site site) {
  const std::string_view file = site.file_name();
  return StackFrame{.function = UnqualifiedName(site.function_name()),
                    .file = std::string(file.substr(file.rfind('/') + 1))}
      .ToString();
}

// Reports a lock that the runtime takes while TSan ignores the thread. TSan would miss the races of
// the code under that lock, and would report others that do not exist.
void RequireVisibleToTsan(Site site) {
  if (!IsHiddenFromTsan() || IsInHarness(site)) return;
  Print({"hidden-lock: " + ForSignature(site),
         absl::StrCat("the lock at ", ToString(site),
                      " is taken inside a VendorScope, with no OwnCodeScope")});
  std::abort();
}

}  // namespace

// The real mutex is never contended. It exists so that TSan sees the program's own locking.
class Scheduler::ControlledMonitor final : public Monitor {
 public:
  ControlledMonitor(Scheduler& scheduler, int64_t ordinal)
      : scheduler_(scheduler), lock_{ordinal} {}

  void Lock(Site site) override ABSL_NO_THREAD_SAFETY_ANALYSIS {
    RequireVisibleToTsan(site);
    {
      const IgnoredByTsan ignored_by_tsan;
      scheduler_.Self().lock = &lock_;
      scheduler_.Yield(State::kLocking, site);
      Take(Action::kLock, site);
    }
    mutex_.lock();
  }

  void Unlock(Site site) override ABSL_NO_THREAD_SAFETY_ANALYSIS {
    mutex_.unlock();
    const IgnoredByTsan ignored_by_tsan;
    lock_.holder = -1;
    scheduler_.Record(Action::kUnlock, lock_.ordinal, site);
    scheduler_.Yield(State::kRunnable, site);
  }

 private:
  void DoWait(absl::Duration deadline, Site site) override ABSL_NO_THREAD_SAFETY_ANALYSIS {
    mutex_.unlock();
    {
      const IgnoredByTsan ignored_by_tsan;
      // A switch at this point exposes a notification that is sent without the lock, and so is
      // lost.
      scheduler_.Yield(State::kRunnable, site);
      ThreadState& self = scheduler_.Self();
      lock_.holder = -1;
      self.lock = &lock_;
      self.deadline = deadline;
      self.woken_by = Action::kWakeSpuriously;
      scheduler_.Record(Action::kWait, lock_.ordinal, site);
      scheduler_.Yield(State::kAsleep, site);
      Take(self.woken_by, site);
    }
    mutex_.lock();
  }

  void DoNotifyAll(Site site) override {
    const IgnoredByTsan ignored_by_tsan;
    scheduler_.Yield(State::kRunnable, site);
    scheduler_.Record(Action::kNotify, lock_.ordinal, site);
    for (ThreadState& thread : scheduler_.threads_) {
      if (thread.state != State::kAsleep || thread.lock != &lock_) continue;
      thread.state = State::kLocking;
      thread.woken_by = Action::kWake;
    }
  }

  void Take(Action action, Site site) {
    lock_.holder = scheduler_.current_;
    scheduler_.Record(action, lock_.ordinal, site);
  }

  Scheduler& scheduler_;
  Scheduler::Lock lock_;
  std::mutex mutex_;
};

class Scheduler::ControlledThread final : public Thread {
 public:
  ControlledThread(Scheduler& scheduler, ThreadState& state, int number,
                   absl::AnyInvocable<void()> body, Site site)
      : scheduler_(scheduler),
        thread_state_(state),
        number_(number),
        site_(site),
        body_(std::move(body)),
        thread_([this] { Main(); }) {}

  ~ControlledThread() override {
    const IgnoredByTsan ignored_by_tsan;
    scheduler_.Self().join_target = number_;
    scheduler_.Yield(State::kJoining, site_);
    thread_state_.state = State::kJoined;
    scheduler_.Record(Action::kJoin, number_, site_);
  }

  bool is_current() const override { return own_number == number_; }

 private:
  void Main() {
    own_number = number_;
    {
      const IgnoredByTsan ignored_by_tsan;
      thread_state_.may_run.Acquire();
      scheduler_.Record(Action::kStart, number_, site_);
    }
    std::exchange(body_, nullptr)();
    const IgnoredByTsan ignored_by_tsan;
    scheduler_.Record(Action::kEnd, number_, site_);
    thread_state_.state = State::kEnded;
    scheduler_.ChooseNext().may_run.Release();
  }

  Scheduler& scheduler_;
  ThreadState& thread_state_;
  const int number_;
  const Site site_;
  absl::AnyInvocable<void()> body_;
  OsThread thread_;
};

Scheduler::Scheduler(Schedule schedule, std::shared_ptr<TraceListener> listener)
    : chooser_(std::move(schedule)), listener_(std::move(listener)) {
  ActAsThreadZero();
  threads_.emplace_back(0, "main");
}

void Scheduler::ActAsThreadZero() { own_number = 0; }

void Scheduler::Finish() {
  const IgnoredByTsan ignored_by_tsan;
  const auto left = [](const ThreadState& thread) {
    return thread.number != 0 && thread.state != State::kJoined &&
           thread.state != State::kLostInFork;
  };
  if (std::ranges::any_of(threads_, left)) ReportStuck("leaked-thread");
  core_pin_.reset();
  OsThread::RecycleJoined();
}

void Scheduler::ForgetOtherThreads() {
  OsThread::SetReuse(false);
  const IgnoredByTsan ignored_by_tsan;
  for (ThreadState& thread : threads_) {
    if (thread.number != current_) thread.state = State::kLostInFork;
  }
}

std::unique_ptr<Monitor> Scheduler::NewMonitor() {
  return std::make_unique<ControlledMonitor>(*this, NewAtomic());
}

int64_t Scheduler::NewAtomic() {
  const IgnoredByTsan ignored_by_tsan;
  return ++ordinals_;
}

void Scheduler::BeforeAtomic(int64_t atomic, bool writes, Site site) {
  const IgnoredByTsan ignored_by_tsan;
  Yield(State::kRunnable, site);
  Record(writes ? Action::kAdd : Action::kLoad, atomic, site);
}

absl::Duration Scheduler::Now() {
  const IgnoredByTsan ignored_by_tsan;
  // The clock stands still between scheduling points, so a loop that only reads it would never end.
  if (++clock_reads_ > kMaxIdlePoints) ReportStuck("livelock");
  return now_;
}

absl::StatusOr<std::unique_ptr<Thread>> Scheduler::DoSpawn(std::string_view role,
                                                           absl::AnyInvocable<void()> body,
                                                           Site site) {
  ThreadState* state = nullptr;
  int number = 0;
  {
    const IgnoredByTsan ignored_by_tsan;
    number = static_cast<int>(threads_.size());
    state = &threads_.emplace_back(number, std::string(role), State::kRunnable, site);
    Record(Action::kSpawn, number, site);
  }
  auto thread = std::make_unique<ControlledThread>(*this, *state, number, std::move(body), site);
  const IgnoredByTsan ignored_by_tsan;
  Yield(State::kRunnable, site);
  return thread;
}

Scheduler::ThreadState& Scheduler::Self() {
  if (own_number != current_) {
    Print({"uncontrolled-thread",
           "a thread that did not come from Threading::Spawn used the runtime"});
    std::abort();
  }
  return threads_[current_];
}

void Scheduler::Yield(State state, Site site) {
  ThreadState& self = Self();
  self.state = state;
  self.site = site;
  if (ThreadState& next = ChooseNext(); &next != &self) {
    next.may_run.Release();
    self.may_run.Acquire();
  }
  self.state = State::kRunnable;
}

Scheduler::ThreadState& Scheduler::ChooseNext() {
  now_ += absl::Microseconds(1);
  ++points_;
  clock_reads_ = 0;
  if (points_ - last_progress_ > kMaxIdlePoints || points_ > kMaxPoints) ReportStuck("livelock");
  // Waiting threads do not count as runnable here, or a spurious wake-up could hide a lost
  // notification.
  for (ListCandidates(); runnable_.empty(); ListCandidates()) {
    absl::Duration first = absl::InfiniteDuration();
    for (const ThreadState& thread : threads_) {
      if (thread.state == State::kAsleep) first = std::min(first, thread.deadline);
    }
    if (first == absl::InfiniteDuration()) ReportStuck("deadlock");
    now_ = first;
  }
  const int previous =
      std::exchange(current_, chooser_.Choose({points_, current_, runnable_, sleepers_}));
  const bool forced = !switches().empty() && switches().back().point == points_;
  if (listener_ != nullptr && (forced || current_ != previous))
    listener_->OnHandover({points_, current_, forced});
  return threads_[current_];
}

void Scheduler::ListCandidates() {
  runnable_.clear();
  sleepers_.clear();
  for (ThreadState& thread : threads_) {
    if (thread.state == State::kAsleep && thread.deadline <= now_) {
      thread.state = State::kLocking;
      thread.woken_by = Action::kTimeOut;
    }
    if (thread.state == State::kRunnable ||
        (thread.state == State::kLocking && thread.lock->holder < 0) ||
        (thread.state == State::kJoining && threads_[thread.join_target].state == State::kEnded))
      runnable_.push_back(thread.number);
    if (thread.state == State::kAsleep && thread.lock->holder < 0)
      sleepers_.push_back(thread.number);
  }
}

void Scheduler::Record(Action action, int64_t object, Site site) {
  const ThreadState& self = Self();
  const TraceEvent event{points_, self.number, self.role, action, object, site};
  trace_.Add(event);
  if (listener_ != nullptr) listener_->OnEvent(event);
  if (action == Action::kNotify || action == Action::kAdd || action == Action::kSpawn ||
      action == Action::kEnd)
    last_progress_ = points_;
}

void Scheduler::ReportStuck(std::string_view kind) {
  std::string details = absl::StrCat(kind, " at scheduling point ", points_, ":");
  std::set<std::string> sites;
  for (const ThreadState& thread : threads_) {
    if (thread.state == State::kJoined || thread.state == State::kLostInFork) continue;
    std::string doing = thread.state == State::kEnded ? "has ended, after" : "runs";
    if (thread.state == State::kJoining)
      doing = absl::StrCat("joins thread ", thread.join_target, ", started");
    if (thread.state == State::kAsleep)
      doing = absl::StrCat("waits on monitor ", thread.lock->ordinal);
    if (thread.state == State::kLocking) {
      doing = absl::StrCat("wants monitor ", thread.lock->ordinal);
      if (thread.lock->holder >= 0)
        absl::StrAppend(&doing, ", held by thread ", thread.lock->holder, ",");
    }
    absl::StrAppend(&details, "\n  ", thread.role, " ", thread.number, " ", doing, " at ",
                    ToString(thread.site));
    if (thread.state != State::kJoining && thread.state != State::kEnded &&
        !IsInHarness(thread.site))
      sites.insert(ForSignature(thread.site));
  }
  Print({absl::StrCat(kind, sites.empty() ? "" : ": ", absl::StrJoin(sites, ", ")), details});
  std::abort();
}

}  // namespace temper
