#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace temper {

// The command line of temper_replay. Its usage text describes each member.
struct ReplayFlags {
  // Those that a case's own process takes as well.
  std::vector<std::string> ForChild() const;

  std::optional<int64_t> schedules;
  std::optional<int64_t> only;
  int64_t time_limit_s = 0;
  int64_t memory_limit_mib = int64_t{1} << 30;
  bool trace = false;
  bool handovers = false;
  bool free_running = false;
  bool sweep = false;
  bool here = false;
  bool serve = false;
  bool libraries = false;
  std::string known_bugs;
  std::string results;
  std::string evaluate;
  std::vector<std::string> cases;
};

// The error is the usage text.
absl::StatusOr<ReplayFlags> ParseReplayFlags(std::span<char* const> arguments);

}  // namespace temper
