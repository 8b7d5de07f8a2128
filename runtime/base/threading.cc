#include "runtime/base/threading.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "runtime/base/cgroup.h"
#include "runtime/base/limits.h"

namespace temper {
namespace {

class SystemThread final : public Thread {
 public:
  explicit SystemThread(absl::AnyInvocable<void()> body) : thread_(std::move(body)) {}
  bool is_current() const override { return thread_.get_id() == std::this_thread::get_id(); }

 private:
  std::jthread thread_;
};

class SystemMonitor final : public Monitor {
 public:
  void Lock(Site) override ABSL_NO_THREAD_SAFETY_ANALYSIS {
    // Our locks are held for far less time than it takes to sleep and wake.
    for (int attempt = 0; attempt < 64; ++attempt) {  // Fixed: a time, and no size.
      if (mutex_.try_lock()) return;
      __builtin_ia32_pause();
    }
    mutex_.lock();
  }
  void Unlock(Site) override ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex_.unlock(); }

 private:
  void DoWait(absl::Duration deadline, Site) override {
    std::unique_lock lock(mutex_, std::adopt_lock);
    if (deadline == absl::InfiniteDuration()) {
      changed_.wait(lock);
    } else {
      changed_.wait_until(
          lock, std::chrono::steady_clock::time_point(absl::ToChronoNanoseconds(deadline)));
    }
    lock.release();  // The caller goes on holding the mutex.
  }
  void DoNotifyAll(Site) override { changed_.notify_all(); }

  std::mutex mutex_;
  std::condition_variable changed_;
};

class StandardThreading final : public Threading {
 public:
  explicit StandardThreading(absl::Duration spin_time) : spin_time_(spin_time) {}

  std::unique_ptr<Monitor> NewMonitor() override { return std::make_unique<SystemMonitor>(); }
  int64_t NewAtomic() override { return 0; }
  void BeforeAtomic(int64_t, bool, Site) override {}
  absl::Duration Now() override {
    return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
  }
  absl::Duration spin_time() const override { return spin_time_; }

 private:
  absl::StatusOr<std::unique_ptr<Thread>> DoSpawn(std::string_view, absl::AnyInvocable<void()> body,
                                                  Site) override {
    try {
      return std::make_unique<SystemThread>(std::move(body));
    } catch (const std::system_error& error) {
      return absl::ResourceExhaustedError(absl::StrCat("cannot start a thread: ", error.what()));
    }
  }

  absl::Duration spin_time_;
};

}  // namespace

std::shared_ptr<Threading> SystemThreading(absl::Duration spin_time) {
  return std::make_shared<StandardThreading>(spin_time);
}

int AvailableCores() {
  std::array<cpu_set_t, 8> allowed;  // One set holds 1,024 cores, and Linux may have 8,192.
  const int cores = sched_getaffinity(0, sizeof(allowed), allowed.data()) == 0
                        ? CPU_COUNT_S(sizeof(allowed), allowed.data())
                        : 1;
  return std::min({cores, CgroupCores().value_or(cores), kMaxThreads});
}

}  // namespace temper
