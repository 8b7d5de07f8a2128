#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"

#include "runtime/engine/engine.h"

// The module's rules for the GIL. No thread of a runtime ever takes it: memory that Python has lent
// is given back later (loans.h), and callbacks have a thread of their own (callbacks.h). Whatever
// may compute, wait or join releases it. All functions here need the GIL.
namespace temper::python {

namespace nb = nanobind;

// Once the interpreter is being finalized, CPython ends any other thread that asks for the GIL, by
// unwinding its stack. That would run our destructors without the GIL, and then abort. This calls
// `call`, and blocks the thread forever if that happens, as CPython itself does from 3.14 on. Use
// it for each call of the C API that may run Python code. `call` must not throw.
void CallOrBlockForever(absl::FunctionRef<void()> call);

// Keeps the garbage collector from running Python code when a container is allocated. The GIL must
// not be released while this object exists.
class NoCollection {
 public:
  NoCollection() : was_enabled_(PyGC_Disable() != 0) {}
  NoCollection(const NoCollection&) = delete;
  NoCollection& operator=(const NoCollection&) = delete;
  ~NoCollection() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  const bool was_enabled_;
};

// Releases the GIL while it exists, unless the interpreter is being finalized.
class GilRelease {
 public:
  // The process does not exit while a daemon thread works, since static objects would be destroyed
  // under it. An idle thread uses none of them.
  enum class Purpose : uint8_t { kWork, kIdle };

  explicit GilRelease(Purpose purpose = Purpose::kWork);
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease();

 private:
  const Purpose purpose_;
  PyThreadState* thread_ = nullptr;
};

template <typename Work>
auto WithoutGil(const Work& work) {
  const GilRelease release;
  return work();
}

// Holds a handle of the runtime, and drops it without the GIL. The last such handle waits for a
// running kernel and joins the workers.
template <typename T>
class DroppedWithoutGil {
 public:
  explicit DroppedWithoutGil(T value) : value_(std::make_unique<T>(std::move(value))) {}
  DroppedWithoutGil(DroppedWithoutGil&&) noexcept = default;
  DroppedWithoutGil& operator=(DroppedWithoutGil&&) = delete;
  ~DroppedWithoutGil() {
    if (value_ != nullptr) WithoutGil([&] { value_.reset(); });
  }

  const T& get() const { return *value_; }

 private:
  std::unique_ptr<T> value_;
};

// Calls `wait` without the GIL, with a short time limit each time, until it returns true or
// `timeout` has passed. Returns its last result. In between, Python's signal handlers run, and
// their exception is thrown.
bool WaitInterruptibly(absl::FunctionRef<bool(absl::Duration)> wait,
                       absl::Duration timeout = absl::InfiniteDuration());

// How long a wait may keep a signal's handler from running.
// Fixed: by what a person notices after Ctrl-C.
inline constexpr absl::Duration kSignalLatency = absl::Milliseconds(20);

// Has the engine closed after the interpreter's finalization, so that daemon threads leave it.
void CloseAtExit(Engine& engine);
// Installs the hooks for exit and fork. The module calls this once.
void InstallProcessHooks();

}  // namespace temper::python
