#include "repro/run/workload/thread_tracker.h"

#include <atomic>
#include <string_view>
#include <utility>

namespace temper {
namespace {

class ForkAwareMonitor final : public Monitor {
 public:
  ForkAwareMonitor(std::unique_ptr<Monitor> inner, EngineWatch& watch, const Flag& inherited)
      : inner_(std::move(inner)), watch_(watch), inherited_(inherited) {}
  ~ForkAwareMonitor() override {
    if (inherited_ && waiters_.load(std::memory_order_relaxed) > 0)
      Report({"inherited-lock", "a forked child destroyed a monitor that had waiters"});
  }

  void Lock(Site site) override ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (inherited_) {
      const std::string_view file = site.file_name();
      Report({absl::StrCat("inherited-lock: ", file.substr(file.rfind('/') + 1)),
              "a forked child took the lock at " + ToString(site)});
    }
    inner_->Lock(site);
  }
  void Unlock(Site site) override ABSL_NO_THREAD_SAFETY_ANALYSIS { inner_->Unlock(site); }

 private:
  void DoWait(absl::Duration deadline, Site site) override ABSL_NO_THREAD_SAFETY_ANALYSIS {
    waiters_.fetch_add(1, std::memory_order_relaxed);
    inner_->Wait(deadline, site);
    waiters_.fetch_sub(1, std::memory_order_relaxed);
  }
  void DoNotifyAll(Site site) override { inner_->NotifyAll(site); }

  void Report(const Finding& finding) {
    watch_.Check([&] { return finding; });
  }

  const std::unique_ptr<Monitor> inner_;
  EngineWatch& watch_;
  const Flag& inherited_;
  std::atomic<int> waiters_ = 0;
};

class ThreadTracker final : public Threading {
 public:
  ThreadTracker(std::shared_ptr<Threading> inner, EngineWatch& watch, RuntimeRecord& runtime,
                bool may_fork)
      : inner_(std::move(inner)), watch_(watch), runtime_(runtime), may_fork_(may_fork) {}

  std::unique_ptr<Monitor> NewMonitor() override {
    if (!may_fork_ || runtime_.inherited) return inner_->NewMonitor();
    return std::make_unique<ForkAwareMonitor>(inner_->NewMonitor(), watch_, runtime_.inherited);
  }
  int64_t NewAtomic() override { return inner_->NewAtomic(); }
  void BeforeAtomic(int64_t atomic, bool writes, Site site) override {
    inner_->BeforeAtomic(atomic, writes, site);
  }
  absl::Duration Now() override { return inner_->Now(); }
  absl::Duration spin_time() const override { return inner_->spin_time(); }

 private:
  absl::StatusOr<std::unique_ptr<Thread>> DoSpawn(std::string_view role,
                                                  absl::AnyInvocable<void()> body,
                                                  Site site) override {
    // A thread that starts after the runtime has, such as a queue's reader, is no worker.
    bool is_worker = false;
    watch_.Edit([&] { is_worker = runtime_.history == nullptr; });
    if (!is_worker) return inner_->Spawn(role, std::move(body), site);
    std::atomic<int>& live = runtime_.live_workers;
    live.fetch_add(1, std::memory_order_relaxed);
    auto counted = [&live, work = std::move(body)]() mutable {
      work();
      live.fetch_sub(1, std::memory_order_relaxed);
    };
    absl::StatusOr<std::unique_ptr<Thread>> thread = inner_->Spawn(role, std::move(counted), site);
    if (!thread.ok()) live.fetch_sub(1, std::memory_order_relaxed);
    return thread;
  }

  const std::shared_ptr<Threading> inner_;
  EngineWatch& watch_;
  RuntimeRecord& runtime_;
  const bool may_fork_;
};

}  // namespace

std::shared_ptr<Threading> TrackThreads(std::shared_ptr<Threading> inner, EngineWatch& watch,
                                        RuntimeRecord& runtime, bool may_fork) {
  return std::make_shared<ThreadTracker>(std::move(inner), watch, runtime, may_fork);
}

}  // namespace temper
