#pragma once

#include <span>
#include <string>
#include <vector>

#include "fuzz/campaign/records.h"
#include "repro/launch/builds.h"

namespace temper {

// Whether a campaign can make an input fail again, going by its case and by what was recorded
// beside it. `c` is empty for a byte-level input. A real GPU counts only if `allows_cuda`.
absl::Status CheckCanReplay(const Case& c, const Found& found, std::span<const std::string> kernels,
                            std::string_view program, bool allows_cuda);

// Release 0.1.0 did not record a finding's kernels, but its run logs count the launches of each.
// This gives such findings those of a project's kernels that this build lacks.
void AddKernelsFromLogs(std::span<const RunLog> logs, std::span<FindingRecord> records);

// Whether a project's harness has run the campaign, and this is a build with no kernels of its own.
bool BelongsToAnotherProject(std::span<const RunLog> logs);

}  // namespace temper
