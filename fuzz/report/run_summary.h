#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/time/time.h"

#include "fuzz/campaign/campaign.h"
#include "fuzz/report/finding_summary.h"

// The text with which `temper fuzz` ends: what ran, what was found, and what to do next.
namespace temper {

inline constexpr int kMaxCleanSummaryLines = 25;

struct RunSummary {
  std::filesystem::path folder;
  absl::Duration elapsed;
  RunLog log;
  std::vector<FindingSummary> findings;  // Sorted by status.
  std::vector<std::string> damaged;      // The paths of the files in damaged/.
  bool lacks_tsan = false;               // Whether to suggest building the TSan fuzzers.
};

RunSummary SummarizeRun(const CampaignFolder& folder, CampaignResult result,
                        const KnownBugs& known);

// A run with no problems, and no findings other than fixed ones, gets at most
// kMaxCleanSummaryLines lines.
std::string FormatRunSummary(const RunSummary& summary);

}  // namespace temper
