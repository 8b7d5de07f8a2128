#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/base/status.h"
#include "sanitizers/finding.h"

namespace temper {

struct ReplayResult {
  std::string sanitizer;
  int failures = 0;
  std::optional<Finding> first;
  // Why clean runs prove nothing, if this machine differs from where the case was found.
  std::string cannot_reproduce;
};

// Runs a case `runs` times, each in a fresh process. An empty `sanitizer` means the one under which
// it was found, or else asan.
absl::StatusOr<ReplayResult> Replay(const std::filesystem::path& path, std::string sanitizer,
                                    int runs);

}  // namespace temper
