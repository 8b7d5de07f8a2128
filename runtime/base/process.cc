#include "runtime/base/process.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <list>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_log.h"

#include "runtime/base/log.h"
#include "runtime/base/status.h"

namespace temper {
namespace {

struct Registration {
  std::shared_ptr<ThreadOwner> owner;
  ForkCheck fork;
  bool abandoned = false;
};

// This is never destroyed, since a runtime in a static may be destroyed last of all. No owner is
// called or destroyed under `mutex`.
struct ProcessState {
  std::mutex mutex;
  std::list<Registration> registrations;
  std::set<std::string> vendor_uses;
  std::vector<const void*> kept_objects;
  bool exiting = false;
  // Held around each call of Abseil's log, so that fork never copies Abseil's locks while held.
  std::mutex log_mutex;
};

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): the point of this file.
int64_t forks = 0;  // Written only in a new child, which has one thread.
thread_local const TaskScope* innermost_task = nullptr;
thread_local const void* work_label = nullptr;
// Abseil's VLOG is not used for this. Even when off, each VLOG site takes a lock on first use,
// which is unsafe after fork, and joins a global list, where it would dangle after dlclose.
std::atomic<bool> verbose_logging = false;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

void OnExit();

ProcessState& State() {
  static absl::NoDestructor<ProcessState> state;
  [[maybe_unused]] static const bool hooked = [] {
    static constexpr auto kLock = [] {
      state->log_mutex.lock();
      state->mutex.lock();
    };
    static constexpr auto kUnlock = [] {
      state->mutex.unlock();
      state->log_mutex.unlock();
    };
    pthread_atfork(kLock, kUnlock, [] {
      ++forks;
      innermost_task = nullptr;
      kUnlock();
    });
    return std::atexit(OnExit) == 0;
  }();
  return *state;
}

// Returns the registered owners, the oldest first, except for those inherited through fork.
std::vector<std::shared_ptr<ThreadOwner>> Owners(bool only_abandoned) {
  const std::scoped_lock lock(State().mutex);
  std::vector<std::shared_ptr<ThreadOwner>> owners;
  for (const Registration& entry : State().registrations) {
    if (!entry.fork.inherited() && (entry.abandoned || !only_abandoned))
      owners.push_back(entry.owner);
  }
  return owners;
}

void ShutDownAndUnregister(ThreadOwner& owner) {
  if (owner.ShutDown()) UnregisterThreadOwner(owner);
}

void OnExit() {
  {
    const std::scoped_lock lock(State().mutex);
    if (std::exchange(State().exiting, true)) return;
    State().vendor_uses.clear();
  }
  for (const std::shared_ptr<ThreadOwner>& owner : Owners(false)) ShutDownAndUnregister(*owner);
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

absl::Status RegisterThreadOwner(std::shared_ptr<ThreadOwner> owner) {
  if (!TaskScope::InAny()) {
    for (const std::shared_ptr<ThreadOwner>& abandoned : Owners(true)) {
      if (abandoned->IsIdle()) ShutDownAndUnregister(*abandoned);
    }
  }
  const std::scoped_lock lock(State().mutex);
  if (State().exiting)
    return WithReason(absl::FailedPreconditionError("the process is exiting"), reasons::kClosed);
  State().registrations.push_back({std::move(owner)});
  return absl::OkStatus();
}

void UnregisterThreadOwner(const ThreadOwner& owner) {
  const std::scoped_lock lock(State().mutex);
  std::erase_if(State().registrations,
                [&](const Registration& entry) { return entry.owner.get() == &owner; });
}

void Abandon(const ThreadOwner& owner) {
  const std::scoped_lock lock(State().mutex);
  for (Registration& entry : State().registrations) entry.abandoned |= entry.owner.get() == &owner;
}

bool IsProcessExiting() {
  const std::scoped_lock lock(State().mutex);
  return State().exiting;
}

void KeepUntilProcessEnds(const void* object) {
  const std::scoped_lock lock(State().mutex);
  State().kept_objects.push_back(object);
}

void JoinAbandonedThreads() {
  if (TaskScope::InAny()) return;
  // The last tasks of one owner may abandon another.
  for (auto owners = Owners(true); !owners.empty(); owners = Owners(true)) {
    for (const std::shared_ptr<ThreadOwner>& owner : owners) ShutDownAndUnregister(*owner);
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

bool TaskScope::IsNested() { return InAny() && innermost_task->outer_ != nullptr; }

int TaskScope::DepthIn(const ThreadOwner& owner) {
  int depth = 0;
  for (const TaskScope* scope = innermost_task; scope != nullptr; scope = scope->outer_)
    depth += &scope->owner_ == &owner ? 1 : 0;
  return depth;
}

WorkLabel::WorkLabel(const void* label) : outer_(std::exchange(work_label, label)) {}

WorkLabel::~WorkLabel() { work_label = outer_; }

const void* WorkLabel::Current() { return work_label; }

void SetVerboseLogging(bool on) {
  State();  // Installs the fork hooks before any thread writes a line.
  verbose_logging = on;
}

bool IsVerboseLogging() { return verbose_logging; }

void LogVerbose(std::string_view line, std::source_location site) {
  if (!IsVerboseLogging()) return;
  const std::scoped_lock lock(State().log_mutex);
  ABSL_LOG(WARNING).AtLocation(site.file_name(), static_cast<int>(site.line())) << line;
}

}  // namespace temper
