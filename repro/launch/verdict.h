#pragma once

#include <optional>

#include "runtime/base/status.h"
#include "sanitizers/reports/finding.h"

namespace temper {

// Nothing, if the oracles stayed silent. An error means that the case itself is at fault: it holds
// a graph that ONNX rejects, say, without expecting an error.
using Verdict = absl::StatusOr<std::optional<Finding>>;

inline bool IsClean(const Verdict& verdict) { return verdict.ok() && !verdict->has_value(); }

// For an error that no input accounts for.
Finding InternalError(const absl::Status& status);

// Prints what is wrong, and returns the exit status: 0 clean, 1 a finding, 2 a bad case, 3 a broken
// set-up.
int Conclude(const Verdict& verdict);

// Puts "`place`: " before the error or the finding's details.
inline Verdict At(std::string_view place, Verdict verdict) {
  if (!verdict.ok()) return InContext(verdict.status(), place);
  if (verdict->has_value()) (*verdict)->details = absl::StrCat(place, ": ", (*verdict)->details);
  return verdict;
}

}  // namespace temper
