#include "sanitizers/seams/real_threads.h"

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "absl/functional/function_ref.h"

#include "runtime/base/mix.h"
#include "sanitizers/config/ignored_by_tsan.h"
#include "sanitizers/reports/finding.h"
#include "sanitizers/seams/scheduler/trace.h"

namespace temper {
namespace {

// Whether the kernel shows every thread of this process asleep, but for the calling one. A thread
// that has been woken shows as running, even while it waits for a core.
bool AreOtherThreadsAsleep() {
  std::error_code error;
  for (std::filesystem::directory_iterator task("/proc/self/task", error), end; task != end;
       task.increment(error)) {
    if (task->path().filename() == std::to_string(gettid())) continue;
    std::ifstream file(task->path() / "stat");
    std::string stat;
    std::getline(file, stat);
    const size_t name_end = stat.rfind(')');
    if (name_end == std::string::npos || stat.compare(name_end, 3, ") S") != 0) return false;
  }
  return !error;
}

// Knows which threads are blocked in the seam, and looks at them from a thread of its own.
class DeadlockWatch {
 public:
  explicit DeadlockWatch(Threading& clock) : clock_(clock), thread_([this] { Watch(); }) {}
  DeadlockWatch(const DeadlockWatch&) = delete;
  DeadlockWatch& operator=(const DeadlockWatch&) = delete;
  ~DeadlockWatch() {
    Change([&] { stopping_ = true; });
    stopped_.notify_all();
    thread_.join();
  }

  void AddThreads(int count) {
    Change([&] { threads_ += count; });
  }
  // Makes `call`, in which the calling thread may sleep until `deadline`.
  void Block(const char* action, Site site, absl::Duration deadline,
             absl::FunctionRef<void()> call) {
    const std::thread::id self = std::this_thread::get_id();
    Change([&] { blocked_[self] = {action, site, deadline}; });
    call();
    Change([&] { blocked_.erase(self); });
  }

 private:
  struct Blocked {
    const char* action = nullptr;
    Site site;
    absl::Duration deadline;
  };

  static constexpr std::chrono::milliseconds kLookInterval{20};
  static constexpr int kLooks = 25;

  void Change(absl::FunctionRef<void()> change) {
    const IgnoredByTsan ignored_by_tsan;
    const std::scoped_lock lock(mutex_);
    change();
    ++changes_;
  }

  // A deadline that has passed does not help: the kernel would have woken its thread by now.
  bool IsEveryThreadStuck() const {
    const absl::Duration now = clock_.Now();
    for (const auto& [thread, blocked] : blocked_) {
      if (blocked.deadline > now && blocked.deadline < now + kEndlessTimeout) return false;
    }
    return std::ssize(blocked_) == threads_;
  }

  void Watch() {
    const IgnoredByTsan ignored_by_tsan;
    std::unique_lock lock(mutex_);
    int64_t seen = -1;
    for (int looks = 0; looks < kLooks;) {
      if (stopped_.wait_for(lock, kLookInterval, [&] { return stopping_; })) return;
      if (std::exchange(seen, changes_) != changes_ || !IsEveryThreadStuck()) {
        looks = 0;
        continue;
      }
      // A thread that waited for this lock would look asleep.
      lock.unlock();
      const bool are_asleep = AreOtherThreadsAsleep();
      lock.lock();
      if (are_asleep && seen == changes_) ++looks;
    }
    // Where the threads stop differs from run to run, so the signature leaves that out.
    Finding finding{"deadlock: real threads", "every thread is asleep, and none will be woken:"};
    for (const auto& [thread, blocked] : blocked_)
      absl::StrAppend(&finding.details, "\n  a thread ", blocked.action, " ",
                      ToString(blocked.site));
    Print(finding);
    std::abort();
  }

  Threading& clock_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  bool stopping_ = false;
  int64_t changes_ = 0;
  int threads_ = 1;
  std::map<std::thread::id, Blocked> blocked_;
  std::thread thread_;
};

class PausingThreading final : public Threading {
 public:
  PausingThreading(int64_t seed, bool reports_deadlocks)
      : seed_(static_cast<uint64_t>(seed)),
        system_(seed_ % 4 == 3 ? SystemThreading() : SystemThreading(absl::ZeroDuration())),
        watch_(reports_deadlocks ? std::make_unique<DeadlockWatch>(*system_) : nullptr) {}

  std::unique_ptr<Monitor> NewMonitor() override { return std::make_unique<PausingMonitor>(*this); }
  int64_t NewAtomic() override { return system_->NewAtomic(); }
  void BeforeAtomic(int64_t atomic, bool writes, Site site) override {
    Pause();
    system_->BeforeAtomic(atomic, writes, site);
  }
  absl::Duration Now() override { return system_->Now(); }
  absl::Duration spin_time() const override { return system_->spin_time(); }

 private:
  class PausingMonitor final : public Monitor {
   public:
    explicit PausingMonitor(PausingThreading& owner)
        : owner_(owner), inner_(owner.system_->NewMonitor()) {}

    void Lock(Site site) override ABSL_NO_THREAD_SAFETY_ANALYSIS {
      owner_.Block("wants the lock at", site, absl::InfiniteDuration(),
                   [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { inner_->Lock(site); });
      owner_.Pause();
    }
    void Unlock(Site site) override ABSL_NO_THREAD_SAFETY_ANALYSIS {
      PausingThreading& owner = owner_;  // Another thread may destroy an unlocked monitor.
      inner_->Unlock(site);
      owner.Pause();
    }

   private:
    void DoWait(absl::Duration deadline, Site site) override {
      owner_.Pause();
      owner_.Block("waits at", site, deadline,
                   [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { inner_->Wait(deadline, site); });
    }
    void DoNotifyAll(Site site) override {
      owner_.Pause();
      inner_->NotifyAll(site);
    }

    PausingThreading& owner_;
    const std::unique_ptr<Monitor> inner_;
  };

  class WatchedThread final : public Thread {
   public:
    WatchedThread(PausingThreading& owner, std::unique_ptr<Thread> inner, Site site)
        : owner_(owner), inner_(std::move(inner)), site_(site) {}
    ~WatchedThread() override {
      owner_.Block("joins one that was started at", site_, absl::InfiniteDuration(),
                   [&] { inner_.reset(); });
    }
    bool is_current() const override { return inner_->is_current(); }

   private:
    PausingThreading& owner_;
    std::unique_ptr<Thread> inner_;
    const Site site_;
  };

  absl::StatusOr<std::unique_ptr<Thread>> DoSpawn(std::string_view role,
                                                  absl::AnyInvocable<void()> body,
                                                  Site site) override {
    AddThreads(1);
    auto counted = [this, work = std::move(body)]() mutable {
      std::exchange(work, nullptr)();
      AddThreads(-1);
    };
    absl::StatusOr<std::unique_ptr<Thread>> thread = system_->Spawn(role, std::move(counted), site);
    if (!thread.ok()) {
      AddThreads(-1);
      return thread;
    }
    Pause();
    return std::make_unique<WatchedThread>(*this, *std::move(thread), site);
  }

  void AddThreads(int count) {
    if (watch_ != nullptr) watch_->AddThreads(count);
  }

  void Block(const char* action, Site site, absl::Duration deadline,
             absl::FunctionRef<void()> call) {
    watch_ != nullptr ? watch_->Block(action, site, deadline, call) : call();
  }

  // Yielding lets another thread in, and sleeping lets the others run until they block.
  void Pause() {
    const uint64_t one_in = uint64_t{8} << (seed_ / 4 % 3);
    const uint64_t bits = Mix(seed_, calls_.fetch_add(1, std::memory_order_relaxed));
    if (bits % one_in != 0) return;
    if (bits / one_in % 4 == 0) {
      sched_yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds((bits >> 32) % 64 + 1));
    }
  }

  const uint64_t seed_;
  const std::shared_ptr<Threading> system_;
  const std::unique_ptr<DeadlockWatch> watch_;
  std::atomic<uint64_t> calls_ = 0;
};

}  // namespace

std::shared_ptr<Threading> RealThreads(int64_t seed, bool reports_deadlocks) {
  return std::make_shared<PausingThreading>(seed, reports_deadlocks);
}

}  // namespace temper
