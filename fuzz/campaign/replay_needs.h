#pragma once

#include <span>
#include <string>
#include <vector>

#include "fuzz/campaign/records.h"
#include "repro/builds.h"

namespace temper {

// What a failing input needs in order to fail again. Without that, a clean replay proves nothing.
struct ReplayNeeds {
  // The error says what this build or this machine lacks. A real GPU counts only if `allows_cuda`.
  absl::Status CheckMet(bool allows_cuda) const;

  Build build;
  std::string program;
  std::vector<std::string> kernels;
  bool cuda = false;
  std::string signature;  // It may name a library that only some builds have.
};

// Release 0.1.0 did not record a finding's kernels, but its run logs count the launches of each.
// This gives such findings those of a project's kernels that this build lacks.
void AddKernelsFromLogs(std::span<const RunLog> logs, std::span<FindingRecord> records);

// Whether a project's harness has run the campaign, and this is a build with no kernels of its own.
bool BelongsToAnotherProject(std::span<const RunLog> logs);

}  // namespace temper
