#include "bindings/common/fork_gate.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "runtime/base/process.h"

namespace temper {
namespace {

constexpr std::chrono::microseconds kGatePollInterval(100);
// A preparation may be stuck, or wait for the thread that forks, so the wait has a limit.
constexpr std::chrono::seconds kLongestWaitForKernels(10);

// These are no locks, so that the child can simply reset them.
// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): fork concerns the process.
std::atomic<int> forking_threads = 0;
std::atomic<int> preparing_threads = 0;
thread_local int nested_preparations = 0;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

void CloseGate() {
  ++forking_threads;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForKernels;
  while (preparing_threads > 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(kGatePollInterval);
}

}  // namespace

ForkGate::ForkGate() {
  [[maybe_unused]] static const int registered = [] {
    // Handlers run newest first before a fork. This registers the runtime's own, which take locks
    // that a preparation needs, and so must run after the wait.
    [[maybe_unused]] const ForkCheck earlier;
    return pthread_atfork(
        CloseGate, [] { --forking_threads; }, [] { forking_threads = preparing_threads = 0; });
  }();
}

absl::Status ForkGate::BeforePrepare(const KernelCall& /*call*/) {
  if (nested_preparations++ > 0) return absl::OkStatus();
  for (++preparing_threads; forking_threads > 0; ++preparing_threads) {
    --preparing_threads;
    while (forking_threads > 0) std::this_thread::sleep_for(kGatePollInterval);
  }
  return absl::OkStatus();
}

void ForkGate::AfterPrepare(const KernelCall& /*call*/, const absl::Status& /*result*/) {
  if (--nested_preparations == 0) --preparing_threads;
}

}  // namespace temper
