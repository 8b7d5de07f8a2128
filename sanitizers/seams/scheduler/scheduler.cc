#include "sanitizers/seams/scheduler/scheduler.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "absl/strings/str_join.h"

#include "sanitizers/config/unobserved.h"
#include "sanitizers/reports/stack_frame.h"

namespace temper {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a thread's own identity.
thread_local int own_number = -1;

bool IsInHarness(Site site) {
  const std::string_view file = site.file_name();
  return file.starts_with("repro/") || file.starts_with("sanitizers/");
}

std::string ForSignature(Site site) {
  const std::string_view file = site.file_name();
  return StackFrame{.function = UnqualifiedName(site.function_name()),
                    .file = std::string(file.substr(file.rfind('/') + 1))}
      .ToString();
}

// TSan would miss the races of what runs under that lock, and invent others.
void RequireInSightOfTsan(Site site) {
  if (!IsHiddenFromTsan() || IsInHarness(site)) return;
  Print({"hidden-lock: " + ForSignature(site),
         absl::StrCat("the lock at ", ToString(site),
                      " is taken inside a VendorScope, with no OwnCodeScope")});
  std::abort();
}

}  // namespace

// The real mutex is never contended. It is there for TSan, which must see the program's own locks.
class Scheduler::ControlledMonitor final : public Monitor {
 public:
  ControlledMonitor(Scheduler& scheduler, int64_t ordinal)
      : scheduler_(scheduler), lock_{ordinal} {}

  void Lock(Site site) override ABSL_NO_THREAD_SAFETY_ANALYSIS {
    RequireInSightOfTsan(site);
    {
      const Unobserved unobserved;
      scheduler_.Self().lock = &lock_;
      scheduler_.Yield(Is::kLocking, site);
      Take(Action::kLock, site);
    }
    mutex_.lock();
  }

  void Unlock(Site site) override ABSL_NO_THREAD_SAFETY_ANALYSIS {
    mutex_.unlock();
    const Unobserved unobserved;
    lock_.holder = -1;
    scheduler_.Record(Action::kUnlock, lock_.ordinal, site);
    scheduler_.Yield(Is::kRunnable, site);
  }

 private:
  void DoWait(absl::Duration deadline, Site site) override ABSL_NO_THREAD_SAFETY_ANALYSIS {
    mutex_.unlock();
    {
      const Unobserved unobserved;
      scheduler_.Yield(Is::kRunnable, site);  // Here a notification without the lock gets lost.
      ThreadState& self = scheduler_.Self();
      lock_.holder = -1;
      self.lock = &lock_;
      self.deadline = deadline;
      self.woken_by = Action::kWakeSpuriously;
      scheduler_.Record(Action::kWait, lock_.ordinal, site);
      scheduler_.Yield(Is::kAsleep, site);
      Take(self.woken_by, site);
    }
    mutex_.lock();
  }

  void DoNotifyAll(Site site) override {
    const Unobserved unobserved;
    scheduler_.Yield(Is::kRunnable, site);
    scheduler_.Record(Action::kNotify, lock_.ordinal, site);
    for (ThreadState& thread : scheduler_.threads_) {
      if (thread.is != Is::kAsleep || thread.lock != &lock_) continue;
      thread.is = Is::kLocking;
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

// Really starting and joining the thread gives TSan those two edges.
class Scheduler::ControlledThread final : public Thread {
 public:
  ControlledThread(Scheduler& scheduler, ThreadState& state, int number,
                   absl::AnyInvocable<void()> body, Site site)
      : scheduler_(scheduler),
        state_(state),
        number_(number),
        site_(site),
        body_(std::move(body)),
        thread_([this] { Main(); }) {}

  ~ControlledThread() override {
    const Unobserved unobserved;
    scheduler_.Self().joins = number_;
    scheduler_.Yield(Is::kJoining, site_);
    state_.is = Is::kJoined;
    scheduler_.Record(Action::kJoin, number_, site_);
  }

  bool is_current() const override { return own_number == number_; }

 private:
  void Main() {
    own_number = number_;
    {
      const Unobserved unobserved;
      state_.baton.Await();
      scheduler_.Record(Action::kStart, number_, site_);
    }
    std::exchange(body_, nullptr)();
    const Unobserved unobserved;
    scheduler_.Record(Action::kEnd, number_, site_);
    state_.is = Is::kEnded;
    scheduler_.ChooseNext().baton.Give();
  }

  Scheduler& scheduler_;
  ThreadState& state_;
  const int number_;
  const Site site_;
  absl::AnyInvocable<void()> body_;
  std::jthread thread_;
};

Scheduler::Scheduler(Schedule schedule, std::shared_ptr<TraceListener> listener)
    : chooser_(std::move(schedule)), listener_(std::move(listener)) {
  ActAsThreadZero();
  threads_.emplace_back(0, "main");
}

void Scheduler::ActAsThreadZero() { own_number = 0; }

void Scheduler::Finish() {
  const Unobserved unobserved;
  const auto left = [](const ThreadState& thread) {
    return thread.number != 0 && thread.is != Is::kJoined && thread.is != Is::kGone;
  };
  if (std::ranges::any_of(threads_, left)) Stuck("leaked-thread");
  core_.reset();
}

void Scheduler::ForgetOtherThreads() {
  const Unobserved unobserved;
  for (ThreadState& thread : threads_) {
    if (thread.number != current_) thread.is = Is::kGone;
  }
}

std::unique_ptr<Monitor> Scheduler::NewMonitor() {
  return std::make_unique<ControlledMonitor>(*this, NewAtomic());
}

int64_t Scheduler::NewAtomic() {
  const Unobserved unobserved;
  return ++ordinals_;
}

void Scheduler::BeforeAtomic(int64_t atomic, bool writes, Site site) {
  const Unobserved unobserved;
  Yield(Is::kRunnable, site);
  Record(writes ? Action::kAdd : Action::kLoad, atomic, site);
}

absl::Duration Scheduler::Now() {
  const Unobserved unobserved;
  // The clock stands still between points, so a loop that waits for it alone never ends.
  if (++clock_reads_ > kMaxIdlePoints) Stuck("livelock");
  return now_;
}

absl::StatusOr<std::unique_ptr<Thread>> Scheduler::DoSpawn(std::string_view role,
                                                           absl::AnyInvocable<void()> body,
                                                           Site site) {
  ThreadState* state = nullptr;
  int number = 0;
  {
    const Unobserved unobserved;
    number = static_cast<int>(threads_.size());
    state = &threads_.emplace_back(number, std::string(role), Is::kRunnable, site);
    Record(Action::kSpawn, number, site);
  }
  auto thread = std::make_unique<ControlledThread>(*this, *state, number, std::move(body), site);
  const Unobserved unobserved;
  Yield(Is::kRunnable, site);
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

void Scheduler::Yield(Is is, Site site) {
  ThreadState& self = Self();
  self.is = is;
  self.site = site;
  if (ThreadState& next = ChooseNext(); &next != &self) {
    next.baton.Give();
    self.baton.Await();
  }
  self.is = Is::kRunnable;
}

Scheduler::ThreadState& Scheduler::ChooseNext() {
  now_ += absl::Microseconds(1);
  ++points_;
  clock_reads_ = 0;
  if (points_ - last_progress_ > kMaxIdlePoints || points_ > kMaxPoints) Stuck("livelock");
  // Sleepers do not count here: a spurious wake-up must not mend a lost one.
  for (ListCandidates(); runnable_.empty(); ListCandidates()) {
    absl::Duration first = absl::InfiniteDuration();
    for (const ThreadState& thread : threads_) {
      if (thread.is == Is::kAsleep) first = std::min(first, thread.deadline);
    }
    if (first == absl::InfiniteDuration()) Stuck("deadlock");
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
    if (thread.is == Is::kAsleep && thread.deadline <= now_) {
      thread.is = Is::kLocking;
      thread.woken_by = Action::kTimeOut;
    }
    if (thread.is == Is::kRunnable || (thread.is == Is::kLocking && thread.lock->holder < 0) ||
        (thread.is == Is::kJoining && threads_[thread.joins].is == Is::kEnded))
      runnable_.push_back(thread.number);
    if (thread.is == Is::kAsleep && thread.lock->holder < 0) sleepers_.push_back(thread.number);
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

void Scheduler::Stuck(std::string_view kind) {
  std::string details = absl::StrCat("at scheduling point ", points_, ":");
  std::set<std::string> sites;
  for (const ThreadState& thread : threads_) {
    if (thread.is == Is::kJoined || thread.is == Is::kGone) continue;
    std::string doing = thread.is == Is::kEnded ? "has ended, after" : "runs";
    if (thread.is == Is::kJoining) doing = absl::StrCat("joins thread ", thread.joins, ", started");
    if (thread.is == Is::kAsleep) doing = absl::StrCat("waits on monitor ", thread.lock->ordinal);
    if (thread.is == Is::kLocking) {
      doing = absl::StrCat("wants monitor ", thread.lock->ordinal);
      if (thread.lock->holder >= 0)
        absl::StrAppend(&doing, ", held by thread ", thread.lock->holder, ",");
    }
    absl::StrAppend(&details, "\n  ", thread.role, " ", thread.number, " ", doing, " at ",
                    ToString(thread.site));
    if (thread.is != Is::kJoining && thread.is != Is::kEnded && !IsInHarness(thread.site))
      sites.insert(ForSignature(thread.site));
  }
  Print({absl::StrCat(kind, sites.empty() ? "" : ": ", absl::StrJoin(sites, ", ")), details});
  std::abort();
}

}  // namespace temper
