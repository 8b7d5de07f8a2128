#pragma once

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "bindings/c/temper.h"

#include "runtime/session/session.h"

// What the C API's handles hold, and the boundary at which exceptions become errors.

// NOLINTBEGIN(readability-identifier-naming): temper.h gives the names.
struct temper_error {
  int code;
  std::string message;
  temper::ErrorDetails details;
};

struct temper_tensor {
  explicit temper_tensor(temper::Tensor tensor)
      : value(std::move(tensor)), strings(value.strings()), items(value.items()) {}

  temper::Tensor value;
  // With these, looking one up takes constant time and cannot fail.
  std::vector<std::string_view> strings;
  std::vector<temper::Tensor> items;
};

struct temper_runtime {
  std::shared_ptr<temper::Runtime> value;
};

struct temper_model {
  temper::Graph graph;
  std::vector<temper::StatePair> state;
};

struct temper_port {
  temper::Port value;
};

struct temper_session {
  std::shared_ptr<temper::Session> value;
  std::vector<temper_port> inputs;
  std::vector<temper_port> outputs;
};

struct temper_state {
  std::shared_ptr<temper::SessionState> value;
};

struct temper_future {
  temper::Future<std::vector<temper::Tensor>> value;
};
// NOLINTEND(readability-identifier-naming)

namespace temper {

// Returns the error of `work`, or one for the exception that it throws, or null.
temper_error* Catching(absl::FunctionRef<absl::Status()> work) noexcept;
// Does the same, but does not begin while the heap is exhausted.
temper_error* Guarded(absl::FunctionRef<absl::Status()> work) noexcept;

// The error for an exhausted heap.
absl::Status HeapExhausted();

struct NamedPointer {
  std::string_view name;
  const void* pointer;
  size_t length = 1;  // That of an array, which may be null if it is empty.
};
// Fails with the name of the first argument that is null.
absl::Status NotNull(std::initializer_list<NamedPointer> arguments);

// Does as Guarded, and stores the handle that `make` returns, or else null.
template <typename Handle, typename Make>
temper_error* NewHandle(Handle** result, const Make& make) {
  if (result != nullptr) *result = nullptr;
  return Guarded([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(NotNull({{"the place for the result", static_cast<void*>(result)}}));
    ABSL_ASSIGN_OR_RETURN(auto value, make());
    *result = new Handle{std::move(value)};
    return absl::OkStatus();
  });
}

// Does the same for the outputs of a run. It stores all of them, or only nulls.
temper_error* NewOutputs(temper_tensor** outputs, size_t count,
                         absl::FunctionRef<absl::StatusOr<std::vector<Tensor>>()> run) noexcept;
absl::Status CheckOutputCount(size_t given, size_t expected);

inline absl::Duration TimeoutOf(double seconds) {
  return seconds >= 0 ? absl::Seconds(seconds) : absl::InfiniteDuration();
}

}  // namespace temper
