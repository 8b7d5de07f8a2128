#include <exception>
#include <new>

#include "absl/base/no_destructor.h"
#include "bindings/c/handles.h"
#include "bindings/c/heap_reserve.h"

namespace temper {
namespace {

using Code = absl::StatusCode;
constexpr bool IsCode(int number, Code code) { return number == static_cast<int>(code); }
static_assert(IsCode(TEMPER_CANCELLED, Code::kCancelled) &&
              IsCode(TEMPER_INVALID_ARGUMENT, Code::kInvalidArgument) &&
              IsCode(TEMPER_DEADLINE_EXCEEDED, Code::kDeadlineExceeded) &&
              IsCode(TEMPER_RESOURCE_EXHAUSTED, Code::kResourceExhausted) &&
              IsCode(TEMPER_FAILED_PRECONDITION, Code::kFailedPrecondition) &&
              IsCode(TEMPER_UNIMPLEMENTED, Code::kUnimplemented) &&
              IsCode(TEMPER_INTERNAL, Code::kInternal) &&
              IsCode(TEMPER_UNAVAILABLE, Code::kUnavailable));

temper_error ErrorOf(const absl::Status& status) {
  return {status.raw_code(), std::string(status.message()), DetailsOf(status)};
}

// This error is made as the library loads and is never freed, so returning it needs no memory.
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): nothing changes it.
absl::NoDestructor<temper_error> heap_error(ErrorOf(HeapExhausted()));

absl::Status OutcomeOf(absl::FunctionRef<absl::Status()> work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat("an exception was thrown: ", error.what()));
  } catch (...) {
    return absl::InternalError("an exception of an unknown type was thrown");
  }
}

}  // namespace

absl::Status HeapExhausted() {
  return WithReason(absl::ResourceExhaustedError("out of memory: malloc fails"),
                    reasons::kMemoryLimit);
}

temper_error* Catching(absl::FunctionRef<absl::Status()> work) noexcept {
  try {
    const absl::Status status = OutcomeOf(work);
    return status.ok() ? nullptr : new temper_error(ErrorOf(status));
  } catch (const std::bad_alloc&) {
    return heap_error.get();
  }
}

temper_error* Guarded(absl::FunctionRef<absl::Status()> work) noexcept {
  return HeapIsExhausted() ? heap_error.get() : Catching(work);
}

absl::Status NotNull(std::initializer_list<NamedPointer> arguments) {
  for (const auto& [name, pointer, length] : arguments) {
    if (pointer == nullptr && length > 0) return Invalid(name, " is NULL");
  }
  return absl::OkStatus();
}

}  // namespace temper

const char* temper_version() { return TEMPER_VERSION; }

int temper_error_code(const temper_error* error) {
  return error != nullptr ? error->code : TEMPER_OK;
}

const char* temper_error_message(const temper_error* error) {
  return error != nullptr ? error->message.c_str() : "";
}

const char* temper_error_reason(const temper_error* error) {
  return error != nullptr ? error->details.reason.c_str() : "";
}

const char* temper_error_node(const temper_error* error) {
  return error != nullptr ? error->details.node.c_str() : "";
}

const char* temper_error_op(const temper_error* error) {
  return error != nullptr ? error->details.op.c_str() : "";
}

void temper_error_release(temper_error* error) {
  if (error != temper::heap_error.get()) delete error;
}
