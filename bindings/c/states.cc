#include "bindings/c/handles.h"
#include "bindings/common/setup.h"

temper_error* temper_session_state(temper_session* session, temper_state** state) {
  return temper::NewHandle(state, [&]() -> absl::StatusOr<std::shared_ptr<temper::SessionState>> {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"session", session}}));
    return temper::RequireState(session->value->state());
  });
}

temper_error* temper_session_new_state(temper_session* session, temper_state** state) {
  return temper::NewHandle(state, [&]() -> absl::StatusOr<std::shared_ptr<temper::SessionState>> {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"session", session}}));
    return temper::RequireState(session->value->NewState());
  });
}

temper_error* temper_state_get(temper_state* state, const char* input, temper_tensor** value) {
  temper_error* const error = temper::NewHandle(value, [&]() -> absl::StatusOr<temper::Tensor> {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"state", state}, {"input", input}}));
    return state->value->Get(input);
  });
  if (error == nullptr && !(*value)->value.present()) delete std::exchange(*value, nullptr);
  return error;
}

temper_error* temper_state_set(temper_state* state, const char* input, const temper_tensor* value) {
  return temper::Guarded([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"state", state}, {"input", input}, {"value", value}}));
    return state->value->Set(input, value->value);
  });
}

// This frees memory, so it is also done while the heap is exhausted.
temper_error* temper_state_reset(temper_state* state) {
  return temper::Catching([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"state", state}}));
    return state->value->Reset();
  });
}

void temper_state_release(temper_state* state) { delete state; }
