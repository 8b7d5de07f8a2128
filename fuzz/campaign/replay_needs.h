#pragma once

#include <span>
#include <string>
#include <vector>

#include "fuzz/campaign/records.h"
#include "repro/launch/builds.h"

// Decides whether this build, on this machine, can replay what another run has stored.
namespace temper {

// Returns an error that names what is missing, unless the input could fail again here. `found` and
// `kernels` were recorded with the input, and `program` replays it. `c` is empty for a byte-level
// input. A real GPU counts as available only if `allows_cuda` is set.
absl::Status CheckCanReplay(const Case& c, const Found& found, std::span<const std::string> kernels,
                            std::string_view program, bool allows_cuda);

// Fills in `kernels` for findings that release 0.1.0 filed. That release did not record them, but
// its run logs count the launches of every kernel. Only the kernels that this build lacks are
// added.
void AddKernelsFromLogs(std::span<const RunLog> logs, std::span<FindingRecord> records);

// Whether a project's harness wrote some of `logs`, while this build has no custom kernels.
bool BelongsToAnotherProject(std::span<const RunLog> logs);

}  // namespace temper
