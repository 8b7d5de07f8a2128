#include "cli/finding_commands.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"

#include "cli/stop_signals.h"
#include "fuzz/campaign/failure_processor.h"
#include "fuzz/campaign/finding_tracker.h"
#include "fuzz/campaign/regression_cases.h"
#include "fuzz/campaign/targets.h"
#include "fuzz/report/report_text.h"

namespace temper {

absl::StatusOr<std::filesystem::path> FindInput(const std::string& finding,
                                                const std::filesystem::path& campaign) {
  std::error_code error;
  if (std::filesystem::is_regular_file(finding, error)) return finding;
  std::vector<std::string> ids = CampaignFolder::List(campaign / "findings");
  std::erase_if(ids, [&](const std::string& id) {
    return finding.empty() || !absl::StartsWithIgnoreCase(id, finding);
  });
  const std::filesystem::path filed = campaign / "findings" / (ids.size() == 1 ? ids[0] : finding);
  for (const std::filesystem::path& folder : {std::filesystem::path(finding), filed}) {
    for (const char* name : {"case.toml", "input.bin"}) {
      if (!finding.empty() && std::filesystem::is_regular_file(folder / name, error))
        return folder / name;
    }
  }
  if (ids.size() > 1)
    return Invalid("'", finding, "' begins the ids of several findings: ", absl::StrJoin(ids, ", "),
                   "; give more of the id");
  return Invalid("'", finding, "' is no case file, no finding's folder, and no finding of ",
                 campaign.string());
}

bool LooksLikeFindingId(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, absl::ascii_isxdigit);
}

absl::StatusOr<FindingRecord> RecordOfByteInput(const std::filesystem::path& input) {
  if (input.filename() == "input.bin") return CampaignFolder::RecordBeside(input);
  FindingRecord record = RecordOfRegressionCase(input, "asan", /*signature=*/"");
  if (RunsCases(record.target))
    return Invalid(input.string(), ": expected NAME.TARGET.bin, for a target that runs no cases");
  return record;
}

absl::StatusOr<Triaged> MinimizeWithProgress(Triage& triage, Crash crash, absl::Duration time,
                                             Progress& progress) {
  const absl::Time start = absl::Now();
  return triage.Finish(std::move(crash), kConfirmingRuns, [&](const Case& smallest) {
    const absl::Duration spent = absl::Now() - start;
    progress.Show(absl::FDivDuration(spent, time), "minimizing: " + CaseSize(smallest).ToString());
    return spent < time && !Interrupted();
  });
}

absl::StatusOr<std::filesystem::path> FileFinding(Triaged& triaged, const std::string& command,
                                                  const std::filesystem::path& campaign) {
  ABSL_ASSIGN_OR_RETURN(CampaignFolder folder, CampaignFolder::OpenOrCreate(campaign));
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<FindingTracker> tracker,
                        FindingTracker::Open(std::move(folder)));
  ABSL_ASSIGN_OR_RETURN(const FindingRecord record,
                        tracker->File(FindingFiles::Of(triaged, command)));
  std::filesystem::path path = tracker->folder().InputOf(record);
  if (!record.is_case()) return path;
  ABSL_ASSIGN_OR_RETURN(triaged.crash.c, LoadCase(path));
  triaged.crash.build.sanitizer = record.sanitizer;
  triaged.minimal = record.minimal;
  triaged.runs = record.runs;
  triaged.failures = record.failures;
  return path;
}

Json HistoryJson(const FindingSummary& finding) {
  const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
  const auto date = [](const Sighting& sighting) {
    return sighting.time > 0 ? Json(FormatUtc(sighting.time, kIsoTime)) : Json();
  };
  const FindingHistory& history = finding.history;
  return {{"id", finding.record.id},
          {"signature", finding.record.signature},
          {"status", Name(finding.status)},
          {"commit", text(history.first.commit)},
          {"last_commit", text(history.last.commit)},
          {"first_bad_commit", text(finding.record.first_bad_commit)},
          {"first_seen", date(history.first)},
          {"last_seen", date(history.last)},
          {"hits", history.hits}};
}

Json Summary(const Triaged& triaged, const std::filesystem::path& path) {
  const CaseSize size(triaged.crash.c);
  return {{"case", path.string()},
          {"signature", triaged.crash.finding.signature},
          {"sanitizer", triaged.crash.build.sanitizer},
          {"nodes", size.nodes},
          {"steps", size.steps},
          {"switches", size.switches},
          {"minimal", triaged.minimal},
          {"runs", triaged.runs},
          {"failures", triaged.failures}};
}

std::string SummaryText(const Triaged& triaged, const std::filesystem::path& path) {
  return absl::StrCat(triaged.crash.finding.signature, "\n  ", path.string(), ": ",
                      CaseSize(triaged.crash.c).ToString(),
                      triaged.minimal ? "" : " (not fully minimized)", "\n  fails ",
                      triaged.failures, " of ", triaged.runs, " replays under ",
                      triaged.crash.build.sanitizer, "\n");
}

}  // namespace temper
