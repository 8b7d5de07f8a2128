#pragma once

#include <system_error>

#include "runtime/base/status.h"

namespace temper {

// Returns the error for a file that could not be found or opened. That is the caller's mistake,
// unless memory ran out.
inline absl::Status ReadError(std::error_code error) {
  if (error != std::errc::not_enough_memory) return Invalid(error.message());
  return WithReason(absl::ResourceExhaustedError(error.message()), reasons::kMemoryLimit);
}

}  // namespace temper
