#pragma once

#include <string>

#include "runtime/base/status.h"

namespace temper {

// A status, with its ErrorDetails, in a form that threads may share. Copies of an absl::Status
// share a reference count, which the prebuilt Abseil changes where TSan cannot see it, so TSan
// would report false races. A Failure may hold success. Threads may read one at once, but Update
// needs the caller's lock.
class Failure {
 public:
  Failure() = default;
  explicit Failure(const absl::Status& status)
      : code_(status.code()), message_(status.message()), details_(DetailsOf(status)) {}

  // Returns true for an error.
  explicit operator bool() const { return code_ != absl::StatusCode::kOk; }
  absl::Status status() const { return WithDetails({code_, message_}, details_); }
  // Takes the error of `other`, unless this holds an error already.
  void Update(const Failure& other) {
    if (!*this && other) *this = other;
  }

 private:
  absl::StatusCode code_ = absl::StatusCode::kOk;
  std::string message_;
  ErrorDetails details_;
};

}  // namespace temper
