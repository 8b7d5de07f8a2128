#pragma once

#include "cli/command.h"
#include "fuzz/campaign/campaign.h"

namespace temper {

// One line on how a campaign stands.
std::string ProgressLine(const CampaignProgress& progress, absl::Duration planned);

Report CampaignReport(const CampaignOptions& options, const CampaignProgress& progress);

}  // namespace temper
