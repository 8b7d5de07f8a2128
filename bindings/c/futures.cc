#include "bindings/c/handles.h"

int temper_future_ready(const temper_future* future) {
  return future == nullptr || future->value.ready() ? 1 : 0;
}

// A wait is never refused for lack of memory, since its caller may take its end for the run's.
temper_error* temper_future_wait(temper_future* future, double timeout) {
  return temper::Catching([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"future", future}}));
    return future->value.Wait(temper::TimeoutOf(timeout));
  });
}

temper_error* temper_future_get(temper_future* future, temper_tensor** outputs,
                                size_t output_count) {
  if (temper_error* const error = temper_future_wait(future, TEMPER_NO_TIMEOUT)) {
    if (outputs != nullptr) std::fill_n(outputs, output_count, nullptr);
    return error;
  }
  return temper::NewOutputs(outputs, output_count, [&] { return future->value.Get(); });
}

void temper_future_cancel(temper_future* future) {
  if (future != nullptr) future->value.Cancel();
}

temper_error* temper_future_on_ready(temper_future* future,
                                     void (*callback)(void* context, const temper_error* error),
                                     void* context) {
  return temper::Guarded([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(
        temper::NotNull({{"future", future}, {"callback", reinterpret_cast<void*>(callback)}}));
    // The callback may release the handle.
    const temper::Completion completion = future->value;  // NOLINT(cppcoreguidelines-slicing)
    completion.OnReady([callback, context](const absl::Status& status) {
      temper_error* const error = temper::Catching([&] { return status; });
      callback(context, error);
      temper_error_release(error);
    });
    return absl::OkStatus();
  });
}

void temper_future_release(temper_future* future) { delete future; }
