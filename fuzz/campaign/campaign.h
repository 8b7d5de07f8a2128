#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"

#include "fuzz/campaign/campaign_folder.h"
#include "fuzz/generator/statistics_log.h"

namespace temper {

// The byte-level targets come first, because they get the short slices of time.
inline constexpr std::array<std::string_view, 7> kFuzzTargets = {
    "model", "tensor_file", "case", "memory", "teardown", "threading", "graph"};

struct CampaignOptions {
  std::vector<std::string> targets;  // Empty means all.
  std::vector<std::string> sanitizers = {"asan"};
  absl::Duration time = absl::Minutes(1);
  int jobs = 1;
  std::filesystem::path folder;
  uint32_t seed = 0;  // 0 lets libFuzzer choose.
  std::vector<std::filesystem::path> models;
};

struct TargetProgress {
  std::string target;
  std::string sanitizer;
  int64_t executions = 0;
  absl::Duration time;  // Summed over jobs.
  int64_t edges = 0;    // The most that one job has covered.
  Counters counters;    // Of the processes that have ended.
};

struct CampaignProgress {
  absl::Duration elapsed;
  std::vector<TargetProgress> targets;
  std::vector<StoredFinding> findings;  // One per signature.
};

// Runs the targets as libFuzzer processes, and restarts one that ends with a finding. `report` is
// called several times a second, and stops the campaign by returning false.
absl::StatusOr<CampaignProgress> RunCampaign(
    const CampaignOptions& options, const std::function<bool(const CampaignProgress&)>& report);

}  // namespace temper
