#include "runtime/base/process.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <list>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/functional/function_ref.h"

#include "runtime/base/status.h"

namespace temper {
namespace {

struct Enrolment {
  std::shared_ptr<ThreadOwner> owner;
  ForkCheck fork;
  bool abandoned = false;
};

// Never destroyed, since a runtime in a static may be destroyed last of all. No owner is called or
// destroyed under the mutex.
struct ProcessState {
  std::mutex mutex;
  std::list<Enrolment> enrolments;
  std::set<std::string> vendor_uses;
  bool exiting = false;
};

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): the point of this file.
int64_t forks = 0;  // Written only in a new child, which has one thread.
thread_local const TaskScope* innermost_task = nullptr;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

void OnExit();

ProcessState& State() {
  static absl::NoDestructor<ProcessState> state;
  [[maybe_unused]] static const bool hooked = [] {
    pthread_atfork([] { state->mutex.lock(); }, [] { state->mutex.unlock(); },
                   [] {
                     ++forks;
                     innermost_task = nullptr;
                     state->mutex.unlock();
                   });
    return std::atexit(OnExit) == 0;
  }();
  return *state;
}

// The oldest first. Those inherited through fork are left alone for good.
std::vector<std::shared_ptr<ThreadOwner>> Owners(bool only_abandoned) {
  const std::scoped_lock lock(State().mutex);
  std::vector<std::shared_ptr<ThreadOwner>> owners;
  for (const Enrolment& entry : State().enrolments) {
    if (!entry.fork.inherited() && (entry.abandoned || !only_abandoned))
      owners.push_back(entry.owner);
  }
  return owners;
}

void ShutDownAndWithdraw(ThreadOwner& owner) {
  if (owner.ShutDown()) Withdraw(owner);
}

void OnExit() {
  {
    const std::scoped_lock lock(State().mutex);
    if (std::exchange(State().exiting, true)) return;
    State().vendor_uses.clear();
  }
  for (const std::shared_ptr<ThreadOwner>& owner : Owners(false)) ShutDownAndWithdraw(*owner);
}

// The main thread's thread-local objects are destroyed only by exit, and before any static is.
bool HookMainThread() {
  struct Hook {
    ~Hook() { OnExit(); }
  };
  if (gettid() != getpid()) return false;
  [[maybe_unused]] static thread_local const Hook hook;
  return true;
}

[[maybe_unused]] const bool loaded_by_main_thread = HookMainThread();

}  // namespace

absl::Status Enrol(std::shared_ptr<ThreadOwner> owner) {
  if (!TaskScope::InAny()) {
    for (const std::shared_ptr<ThreadOwner>& abandoned : Owners(true)) {
      if (abandoned->IsIdle()) ShutDownAndWithdraw(*abandoned);
    }
  }
  const std::scoped_lock lock(State().mutex);
  if (State().exiting)
    return WithReason(absl::FailedPreconditionError("the process is exiting"), reasons::kClosed);
  State().enrolments.push_back({std::move(owner)});
  return absl::OkStatus();
}

void Withdraw(const ThreadOwner& owner) {
  const std::scoped_lock lock(State().mutex);
  std::erase_if(State().enrolments,
                [&](const Enrolment& entry) { return entry.owner.get() == &owner; });
}

void Abandon(const ThreadOwner& owner) {
  const std::scoped_lock lock(State().mutex);
  for (Enrolment& entry : State().enrolments) entry.abandoned |= entry.owner.get() == &owner;
}

void JoinAbandonedThreads() {
  if (TaskScope::InAny()) return;
  // The last tasks of one owner may abandon another.
  for (auto owners = Owners(true); !owners.empty(); owners = Owners(true)) {
    for (const std::shared_ptr<ThreadOwner>& owner : owners) ShutDownAndWithdraw(*owner);
  }
}

void KeepExitHookAheadOf(std::string use) {
  const std::scoped_lock lock(State().mutex);
  if (!State().exiting && State().vendor_uses.insert(std::move(use)).second) std::atexit(OnExit);
}

ForkCheck::ForkCheck() : forks_((State(), forks)) {}

bool ForkCheck::inherited() const { return forks_ != forks; }

absl::Status ForkCheck::status() const {
  if (!inherited()) return absl::OkStatus();
  return WithReason(absl::FailedPreconditionError("the runtime was inherited through fork, and its "
                                                  "threads were not; create a new one in the "
                                                  "child"),
                    reasons::kForked);
}

TaskScope::TaskScope(const ThreadOwner& owner)
    : owner_(owner), outer_(std::exchange(innermost_task, this)) {}

TaskScope::~TaskScope() { innermost_task = outer_; }

bool TaskScope::InAny() { return innermost_task != nullptr; }

int TaskScope::DepthIn(const ThreadOwner& owner) {
  int depth = 0;
  for (const TaskScope* scope = innermost_task; scope != nullptr; scope = scope->outer_)
    depth += &scope->owner_ == &owner ? 1 : 0;
  return depth;
}

}  // namespace temper
