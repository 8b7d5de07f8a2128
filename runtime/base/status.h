#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace temper {

// The input breaks a rule of its format or of the API.
template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// The input may be valid, but Temper (or one kernel) does not handle it.
template <typename... Pieces>
absl::Status Unsupported(const Pieces&... pieces) {
  return absl::UnimplementedError(absl::StrCat(pieces...));
}

// Whether a failure is down to what was asked for, rather than to a bug or the machine.
inline bool IsBadInput(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsUnimplemented(status) ||
         absl::IsResourceExhausted(status);
}

// Puts "`context`: " before a failure's message, and keeps its code.
absl::Status InContext(const absl::Status& status, std::string_view context);

template <typename T>
absl::StatusOr<T> InContext(absl::StatusOr<T> result, std::string_view context) {
  if (!result.ok()) return InContext(result.status(), context);
  return result;
}

}  // namespace temper
