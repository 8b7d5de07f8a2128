#include "cli/finding_commands.h"

#include "absl/time/clock.h"

#include "cli/stop_signals.h"
#include "fuzz/campaign/failure_processor.h"
#include "fuzz/campaign/finding_tracker.h"

namespace temper {

absl::StatusOr<std::filesystem::path> FindInput(const std::string& finding,
                                                const std::filesystem::path& campaign) {
  std::error_code error;
  if (std::filesystem::is_regular_file(finding, error)) return finding;
  for (const std::filesystem::path& folder :
       {std::filesystem::path(finding), campaign / "findings" / finding}) {
    for (const char* name : {"case.toml", "input.bin"}) {
      if (std::filesystem::is_regular_file(folder / name, error)) return folder / name;
    }
  }
  return Invalid("'", finding, "' is no case file, no finding's folder, and no finding of ",
                 campaign.string());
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
