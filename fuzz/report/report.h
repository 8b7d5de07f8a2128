#pragma once

#include <string>

#include "fuzz/campaign/campaign_folder.h"
#include "repro/launch/known_bugs.h"

namespace temper {

struct CampaignPages {
  std::string html;  // It refers to no other file.
  std::string junit;
  std::array<int64_t, kFindingStatusNames.size()> findings = {};  // By status.
  int64_t runs = 0;
  Counters skipped;  // Checks, by reason, in all runs.
};

absl::StatusOr<CampaignPages> RenderReport(const CampaignFolder& folder, const KnownBugs& known);

// Whether RenderReport made the file's contents, or they are blank.
bool IsCampaignPage(const std::filesystem::path& file);
bool IsCampaignJunit(const std::filesystem::path& file);

// For a shell. It names a program that has the kernels with which the finding was filed.
std::string CommandToReplay(const CampaignFolder& folder, const FindingRecord& record);

}  // namespace temper
