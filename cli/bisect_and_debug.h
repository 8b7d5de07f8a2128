#pragma once

#include <string>

#include "cli/command.h"
#include "repro/launch/replay.h"

// `temper replay --bisect` and `temper replay --debugger`.
namespace temper {

// For `git bisect run`: rebuilds the checkout that holds `options.builds`, and replays. The exit
// status is 0 for good, 1 for bad, and 125 if this commit cannot tell. `signature` defaults to the
// case's own, and if that has none any failure is bad.
Report Bisect(const std::string& path, const ReplayOptions& options, std::string signature);

// Finds the schedule under which the case fails, and runs that in gdb up to the failure.
absl::StatusOr<Report> Debug(const std::string& path, const ReplayOptions& options);

}  // namespace temper
