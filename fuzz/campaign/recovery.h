#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "fuzz/campaign/records.h"

// Detects damaged files in a campaign's folder, and rebuilds a lost record from the files beside
// it.
namespace temper {

// Whether `contents` are only zero bytes and white space, as a loss of power tends to leave.
bool IsBlank(std::string_view contents);

// Whether a finding's input, which now has `contents`, has lost a part. Such an input may pass even
// though the bug is still there.
bool IsCutShort(const FindingRecord& record, std::string_view contents);

// Rebuilds the record of the finding in `folder` from its case and its report. The record counts no
// replays. Returns nothing if neither file has the signature.
std::optional<FindingRecord> RebuildRecord(const std::filesystem::path& folder);

}  // namespace temper
