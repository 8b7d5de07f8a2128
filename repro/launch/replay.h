#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "repro/launch/builds.h"
#include "runtime/base/status.h"
#include "sanitizers/reports/finding.h"
#include "sanitizers/seams/fault_injector.h"

namespace temper {

struct ReplayOptions {
  // Empty means the one under which the case was found, or else asan.
  std::string sanitizer;
  int64_t runs = 1;
  // How many to try after a workload's own. Negative leaves it to the replay program.
  int64_t schedules = -1;
  bool trace = false;
  bool free_running = false;
  bool sweep = false;
  std::filesystem::path builds = OwnBuilds();
};

struct ReplayResult {
  std::string sanitizer;
  int failures = 0;
  std::map<std::string, int> signatures;  // How often each came.
  std::optional<Finding> first;
  std::string failed_with;    // The schedule or faults of `first`, as a case file states them.
  CallCounts positions = {};  // That a sweep tried.
  std::vector<std::string> trace_hashes;  // Of the case's own schedule, per run.
  std::string trace;                      // Of the schedule that failed, or else of the case's own.
  // Why clean runs prove nothing, if this machine differs from where the case was found.
  std::string cannot_reproduce;
  // The checks that the case asks for and a run did not make, one to a line, unless a run failed.
  std::string missed_checks;
  int64_t steps_without_effect = 0;  // Those that were always skipped or refused, in the last run.
};

// Each run is a fresh process.
absl::StatusOr<ReplayResult> Replay(const std::filesystem::path& path,
                                    const ReplayOptions& options);

}  // namespace temper
