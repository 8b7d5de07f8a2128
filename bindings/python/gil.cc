#include "bindings/python/gil.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "bindings/python/loans.h"

namespace temper::python {
namespace {

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): there is one interpreter.
std::atomic<int> working_threads = 0;
absl::NoDestructor<std::vector<std::weak_ptr<Engine>>> engines;  // The GIL guards it.
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

// Runs after finalization, when no other thread can get the GIL, and so none can begin new work.
void AwaitDaemonThreads() {
  for (const std::weak_ptr<Engine>& weak : *engines) {
    if (const std::shared_ptr<Engine> engine = weak.lock()) engine->Close();
  }
  while (working_threads > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

// Inlined into a noexcept function, this could lose its cleanup.
[[gnu::noinline]] void CallOrBlockForever(absl::FunctionRef<void()> call) {
  absl::Cleanup block = [] {
    while (true) pause();
  };
  call();
  std::move(block).Cancel();
}

GilRelease::GilRelease(Purpose purpose) : purpose_(purpose) {
  if (purpose_ == Purpose::kWork) ++working_threads;
  // During finalization no other thread may run. One that got the GIL would only give it back, and
  // CPython 3.11 has it read its freed state as it does.
  if (Py_IsInitialized() != 0) thread_ = PyEval_SaveThread();
}

GilRelease::~GilRelease() {
  if (purpose_ == Purpose::kWork) --working_threads;
  if (thread_ != nullptr) CallOrBlockForever([&] { PyEval_RestoreThread(thread_); });
  GiveBackEndedLoans();
}

bool WaitInterruptibly(absl::FunctionRef<bool(absl::Duration)> wait, absl::Duration timeout) {
  const auto start = std::chrono::steady_clock::now();
  for (absl::Duration left = timeout;;) {
    if (WithoutGil([&] { return wait(std::min(left, kSignalLatency)); })) return true;
    bool raised = false;
    CallOrBlockForever([&] { raised = PyErr_CheckSignals() != 0; });
    if (raised) throw nb::python_error();
    left = timeout - absl::FromChrono(std::chrono::steady_clock::now() - start);
    if (left <= absl::ZeroDuration()) return false;
  }
}

void CloseAtExit(Engine& engine) {
  std::erase_if(*engines, [](const std::weak_ptr<Engine>& weak) { return weak.expired(); });
  engines->push_back(engine.weak_from_this());
}

void InstallProcessHooks() {
  if (Py_AtExit(AwaitDaemonThreads) != 0)
    throw nb::import_error("the interpreter has no room for Temper's exit hook");
  // The thread that forks holds the GIL, and the others do not exist in the child.
  pthread_atfork(nullptr, nullptr, [] { working_threads = 0; });
}

}  // namespace temper::python
