#pragma once

#include "cli/command.h"
#include "fuzz/campaign/campaign.h"
#include "repro/launch/known_bugs.h"

namespace temper {

// Lines that name the files in damaged/, or "".
std::string DamagedText(const CampaignFolder& folder);

// One line on how a campaign stands.
std::string ProgressLine(const CampaignProgress& progress, absl::Duration planned);

Report CampaignReport(const CampaignFolder& folder, const CampaignProgress& progress,
                      const KnownBugs& known);

}  // namespace temper
