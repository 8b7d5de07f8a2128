#include "repro/launch/verdict.h"

#include <iostream>
#include <string>

#include "repro/launch/protocol.h"

namespace temper {
namespace {

constexpr std::string_view kSkippedReason = "skipped";
constexpr std::string_view kMissedCheckReason = "missed_check";
constexpr std::string_view kUnreadableCaseReason = "unreadable_case";

}  // namespace

Finding InternalError(const absl::Status& status) {
  const std::string message(status.message());
  // All passes share the code that decides which values are dead, so any of them may show its bug.
  if (HasReason(status, reasons::kUndefinedValue))
    return {"internal-error: a pass removed a value that is in use", message};
  // The signature quotes the outermost context that `InContext` added: a pass, a node or a library.
  // ErrorDetails cannot give it, since they hold the innermost node and know no pass.
  return {absl::StrCat("internal-error: ", message.substr(0, message.find(':'))), message};
}

absl::Status Skipped(std::string_view explanation) {
  return WithReason(absl::UnavailableError(explanation), kSkippedReason);
}

bool IsSkipped(const absl::Status& status) { return HasReason(status, kSkippedReason); }

absl::Status MissedCheckError(std::string_view explanation) {
  return WithReason(Invalid(explanation), kMissedCheckReason);
}

bool IsMissedCheck(const absl::Status& status) { return HasReason(status, kMissedCheckReason); }

absl::Status AsUnreadableCase(const absl::Status& error) {
  return WithReason(error, kUnreadableCaseReason);
}

bool IsUnreadableCase(const absl::Status& status) {
  return HasReason(status, kUnreadableCaseReason);
}

int ExitStatusOf(const Verdict& verdict) {
  if (verdict.ok()) return verdict->has_value() ? kExitFinding : 0;
  if (IsSkipped(verdict.status())) return kExitSkipped;
  if (IsMissedCheck(verdict.status())) return kExitMissedCheck;
  return absl::IsUnavailable(verdict.status()) ? kExitBrokenSetUp : kExitBadCase;
}

int Conclude(const Verdict& verdict, std::string_view case_path) {
  if (!verdict.ok()) {
    protocol::Send(protocol::Error::From(verdict.status()));
    std::cerr << absl::StrCat(case_path, case_path.empty() ? "" : ": ",
                              IsSkipped(verdict.status()) ? "skipped: " : "",
                              verdict.status().message(), "\n");
  } else if (verdict->has_value()) {
    Print(**verdict);
  }
  return ExitStatusOf(verdict);
}

}  // namespace temper
