#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "fuzz/campaign/records.h"

// How to tell that a campaign's file is damaged, and what can be saved from the files beside it.
namespace temper {

// Whether it has nothing but zero bytes and spaces, which is what a loss of power tends to leave.
bool IsBlank(std::string_view contents);

// Whether `contents` of a finding's input are less than was stored. Such an input may well pass.
bool IsCutShort(const FindingRecord& record, std::string_view contents);

// The record of the finding in `folder`, as far as its case and its report tell. It has no replays.
// Nothing if neither gives the signature.
std::optional<FindingRecord> RebuildRecord(const std::filesystem::path& folder);

}  // namespace temper
