#pragma once

#include <string>

#include "runtime/base/status.h"

namespace temper {

// A status that threads may share. Copies of an absl::Status share a count of references, which the
// prebuilt Abseil changes where TSan cannot see it.
class Failure {
 public:
  Failure() = default;
  explicit Failure(const absl::Status& status)
      : code_(status.code()), message_(status.message()), details_(DetailsOf(status)) {}

  explicit operator bool() const { return code_ != absl::StatusCode::kOk; }
  absl::Status status() const { return WithDetails({code_, message_}, details_); }
  // The first error wins.
  void Update(const Failure& other) {
    if (!*this && other) *this = other;
  }

 private:
  absl::StatusCode code_ = absl::StatusCode::kOk;
  std::string message_;
  ErrorDetails details_;
};

}  // namespace temper
