#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

#include "fuzz/campaign/ledger.h"

namespace temper {

struct CampaignOptions {
  std::vector<std::string> targets;  // Empty means all.
  // With both, the byte-level targets run under ASan alone.
  std::vector<std::string> sanitizers = {"asan"};
  absl::Duration time = absl::Minutes(1);
  int jobs = 1;
  std::filesystem::path folder;
  uint32_t seed = 0;  // 0 picks one.
  std::vector<std::filesystem::path> models;
  std::string
      onnx_tests;  // A folder of ONNX test data, to seed an empty corpus of the graph target.
  CaseLimits limits = {.time = absl::Seconds(20)};
  absl::Duration time_to_minimise = absl::Minutes(1);
  bool expects_corpus = false;  // Then a folder without one is a problem.
  bool uses_cuda = false;       // Half of the cases for a GPU then run on a real one.
};

struct CampaignProgress {
  absl::Duration elapsed;
  RunLog log;
  std::vector<FindingState> findings;
};

// Checks the folder's findings again, then fuzzes and files what fails. `report` is called several
// times a second, and stops the campaign by returning false.
absl::StatusOr<CampaignProgress> RunCampaign(
    const CampaignOptions& options, const std::function<bool(const CampaignProgress&)>& report);

}  // namespace temper
