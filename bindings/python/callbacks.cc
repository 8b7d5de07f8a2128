#include "bindings/python/callbacks.h"

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "bindings/python/errors.h"
#include "bindings/python/gil.h"

#include "runtime/base/process.h"

namespace temper::python {
namespace {

// No object of this class is ever destroyed. A worker may still notify it during exit, and a forked
// child must not touch its lock.
class CallbackThread {
 public:
  bool inherited() const { return fork_.inherited(); }

  void Add(const Completion& completion, nb::object callback) {
    const int64_t id = next_id_++;
    pending_.emplace(id, Pending{completion, std::move(callback)});
    completion.OnReady([this, id](const absl::Status&) { Post(id); });
  }

  // The body of the thread.
  void Serve() {
    while (!inherited()) {
      if (is_stopping_ && pending_.empty()) {
        const std::scoped_lock lock(mutex_);
        has_ended_ = true;
        changed_.notify_all();
        return;
      }
      if (const std::optional<int64_t> id = AwaitReady()) Call(pending_.extract(*id).mapped());
    }
  }

  void StopAndJoin() {
    is_stopping_ = true;
    for (const auto& [id, pending] : pending_) pending.completion.Cancel();
    Post(std::nullopt);
    WaitInterruptibly([&](absl::Duration timeout) { return AwaitEnd(timeout); });
  }

 private:
  struct Pending {
    Completion completion;
    nb::object callback;
  };

  // Any thread may call this, without the GIL. With nothing, it only wakes the thread.
  void Post(std::optional<int64_t> id) {
    const std::scoped_lock lock(mutex_);
    ready_.push_back(id);
    changed_.notify_all();
  }

  std::optional<int64_t> AwaitReady() {
    const GilRelease release(GilRelease::Purpose::kIdle);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty(); });
    const std::optional<int64_t> id = ready_.front();
    ready_.pop_front();
    return id;
  }

  bool AwaitEnd(absl::Duration timeout) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, absl::ToChronoNanoseconds(timeout), [&] { return has_ended_; });
  }

  static void Call(Pending& pending) {
    // The callback owns the future, and so this is not the engine's last owner.
    pending.completion = {};
    CallOrBlockForever([callback = pending.callback.release().ptr()] {
      PyObject* const result = PyObject_CallNoArgs(callback);
      if (result == nullptr) PyErr_WriteUnraisable(callback);
      Py_XDECREF(result);
      Py_DECREF(callback);
    });
  }

  const ForkCheck fork_;
  // The GIL guards these three.
  std::map<int64_t, Pending> pending_;
  int64_t next_id_ = 0;
  bool is_stopping_ = false;
  // This guards the rest. No thread asks for the GIL while it holds the mutex.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::optional<int64_t>> ready_;
  bool has_ended_ = false;
};

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): the GIL guards them.
CallbackThread* callback_thread = nullptr;
bool callbacks_are_stopped = false;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

bool HasCallbackThread() { return callback_thread != nullptr && !callback_thread->inherited(); }

// This runs no Python code, so neither another thread nor a signal's handler can come between.
void StartCallbackThread() {
  const NoCollection no_collection;
  auto thread = std::make_unique<CallbackThread>();
  const nb::object threads = Checked(PyImport_GetModule(nb::str("_thread").ptr()));
  threads.attr("start_new_thread")(nb::cpp_function([own = thread.get()] { own->Serve(); }),
                                   nb::tuple());
  callback_thread = thread.release();
}

}  // namespace

void CallWhenReady(const Completion& completion, nb::object callback) {
  if (callbacks_are_stopped) {
    RaiseIfError(WithReason(
        absl::FailedPreconditionError("the interpreter is exiting, and calls no further callbacks"),
        reasons::kClosed));
  }
  if (!HasCallbackThread()) StartCallbackThread();
  callback_thread->Add(completion, std::move(callback));
}

void StopCallbacks() {
  callbacks_are_stopped = true;
  if (HasCallbackThread()) callback_thread->StopAndJoin();
}

}  // namespace temper::python
