#pragma once

#include <filesystem>
#include <string>

#include "cli/command.h"
#include "cli/progress.h"
#include "fuzz/campaign/campaign_folder.h"
#include "fuzz/report/finding_summary.h"

// What the commands that work on findings share.
namespace temper {

inline constexpr std::string_view kDefaultCampaign = "campaign";

// Returns the path of a finding's input. `finding` is that file, its folder, or its id in
// `campaign` or a prefix of only that id.
absl::StatusOr<std::filesystem::path> FindInput(const std::string& finding,
                                                const std::filesystem::path& campaign);

// Whether `word` has the form of an id or of a prefix of one.
bool LooksLikeFindingId(std::string_view word);
// Returns the record of a byte-level input, which is a finding's input.bin or a regression test
// named NAME.TARGET.bin.
absl::StatusOr<FindingRecord> RecordOfByteInput(const std::filesystem::path& input);

// Minimizes for at most `time`, or until interrupted, and replays the result.
absl::StatusOr<Triaged> MinimizeWithProgress(Triage& triage, Crash crash, absl::Duration time,
                                             Progress& progress);

// Files the finding in `campaign` as found by `command`, and returns the path of its case. If the
// campaign already has a better case for the signature, `triaged` is changed to describe that one.
absl::StatusOr<std::filesystem::path> FileFinding(Triaged& triaged, const std::string& command,
                                                  const std::filesystem::path& campaign);

// A finding's id, signature and status, with when and at which commits it was seen.
Json HistoryJson(const FindingSummary& finding);

// These describe a minimized case that stands at `path`, for scripts and for people.
Json Summary(const Triaged& triaged, const std::filesystem::path& path);
std::string SummaryText(const Triaged& triaged, const std::filesystem::path& path);

}  // namespace temper
