#include "repro/run/workload/process_ending.h"

#include <unistd.h>

#include <utility>

#include "repro/run/workload/client.h"
#include "runtime/base/process.h"

namespace temper {
namespace {

using Holder = CaseProcess::Handles;

// The first static that the case makes, and so the last to be destroyed.
class Aftermath {
 public:
  Aftermath(Case c, Workshop workshop, std::function<void(const CallCounts&)> at_last)
      : state_(new State{std::move(c), std::move(workshop), std::move(at_last)}) {}
  Aftermath(const Aftermath&) = delete;
  Aftermath& operator=(const Aftermath&) = delete;

  ~Aftermath() {
    if (getpid() != process_) return;
    // A worker that calls exit cannot be joined, and its task cannot finish.
    if (!TaskScope::InAny()) {
      ExitUnlessClean(workload().FindLeftThreads());
      for (const auto& handle : workload().table().Named<FutureHandle>()) {
        if (!handle->future.ready())
          ExitUnlessClean(Finding{"unfinished-future", "the exit hook left it so"});
      }
    }
    const bool all_dropped = returned_ && holder() != Holder::kLeaked;
    if (all_dropped) ExitUnlessClean(workload().FindLeftMemory());
    state_->at_last(workload().faults().calls());
    // Otherwise other threads, or leaked handles, still refer to it.
    if (all_dropped) delete state_;
  }

  Workload& workload() { return state_->workload; }
  Holder holder() const { return state_->c.process->handles; }
  void NoteReturn() { returned_ = true; }
  void DropHandlesIf(Holder holder) {
    if (getpid() == process_ && holder == this->holder()) workload().table().Clear();
  }

 private:
  struct State {
    Case c;
    Workshop workshop;
    std::function<void(const CallCounts&)> at_last;
    Workload workload{c, c.schedule.value_or(Schedule()), workshop};
  };

  const pid_t process_ = getpid();
  State* const state_;
  bool returned_ = false;
};

// Stands for a static that holds the handles.
struct StaticHolder {
  ~StaticHolder() { aftermath.DropHandlesIf(which); }

  Aftermath& aftermath;
  Holder which;
};

[[noreturn]] void SleepForEver(Threading& threading) {
  const std::unique_ptr<Monitor> monitor = threading.NewMonitor();
  const MonitorLock lock(*monitor);
  for (;;) monitor->Wait();
}

}  // namespace

void RunToTheEndOfThisProcess(Case c, Workshop workshop,
                              std::function<void(const CallCounts&)> at_last) {
  static Aftermath aftermath(std::move(c), std::move(workshop), std::move(at_last));
  Workload& workload = aftermath.workload();
  static const StaticHolder before_the_runtime{aftermath, Holder::kEarlyStatic};
  workload.CreateMainRuntime();
  static const StaticHolder after_the_runtime{aftermath, Holder::kStatic};
  workload.RunThreads();
  aftermath.DropHandlesIf(Holder::kLocal);
  if (workload.exiting().Set()) SleepForEver(workload.threading());
  ExitUnlessClean(workload.VerifyInFlight());
  aftermath.NoteReturn();
}

}  // namespace temper
