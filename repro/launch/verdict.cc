#include "repro/launch/verdict.h"

#include <iostream>

#include "absl/strings/match.h"

#include "repro/launch/case_needs.h"
#include "repro/worker/replay_program.h"

namespace temper {

Finding InternalError(const absl::Status& status) {
  const std::string message(status.message());
  // The passes share the code that tells what may go, so which of them shows this is chance.
  if (absl::StrContains(message, ": nothing defines "))
    return {"internal-error: a pass removed a value that is in use", message};
  return {absl::StrCat("internal-error: ", message.substr(0, message.find(':'))), message};
}

int Conclude(const Verdict& verdict) {
  if (IsClean(verdict)) return 0;
  if (verdict.ok()) {
    Print(**verdict);
    return 1;
  }
  std::cerr << verdict.status().message() << "\n";
  if (IsSkipped(verdict.status())) return kExitSkipped;
  return absl::IsUnavailable(verdict.status()) ? 3 : 2;
}

}  // namespace temper
