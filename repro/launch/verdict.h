#pragma once

#include <optional>
#include <string_view>

#include "runtime/base/status.h"
#include "sanitizers/reports/finding.h"

// How the run of a case ended, and how a process tells that to people and to its parent.
namespace temper {

// A finding, or nothing if no oracle objected. An error means that the run proves nothing. If the
// error is Unavailable, the host or the build is the cause. Otherwise the case is: it may hold a
// graph that ONNX rejects without expecting an error, for example.
using Verdict = absl::StatusOr<std::optional<Finding>>;

inline bool IsClean(const Verdict& verdict) { return verdict.ok() && !verdict->has_value(); }

// Puts "`place`: " before the error's message or the finding's details.
inline Verdict At(std::string_view place, Verdict verdict) {
  if (!verdict.ok()) return InContext(verdict.status(), place);
  if (verdict->has_value()) (*verdict)->details = absl::StrCat(place, ": ", (*verdict)->details);
  return verdict;
}

// Returns the finding for an error of the runtime that no input accounts for.
Finding InternalError(const absl::Status& status);

// An Unavailable error which says that this host or build lacks something that the case needs.
absl::Status Skipped(std::string_view explanation);
bool IsSkipped(const absl::Status& status);

// An InvalidArgument error which says that a check that the case asks for was never made.
absl::Status MissedCheckError(std::string_view explanation);
bool IsMissedCheck(const absl::Status& status);

// Marks `error` as one of reading a case's file. Such a case never ran.
absl::Status AsUnreadableCase(const absl::Status& error);
bool IsUnreadableCase(const absl::Status& status);

// The exit statuses of temper_replay, beside 0 for a clean run.
inline constexpr int kExitFinding = 1;
inline constexpr int kExitBadCase = 2;
inline constexpr int kExitBrokenSetUp = 3;
inline constexpr int kExitMissedCheck = 4;
inline constexpr int kExitSkipped = 77;

int ExitStatusOf(const Verdict& verdict);

// Prints a finding or an error to standard error, and returns the verdict's exit status. An error
// is printed after `case_path`, and is also sent to the parent as a `protocol::Error`.
int Conclude(const Verdict& verdict, std::string_view case_path = "");

}  // namespace temper
