#include "cli/ci_flags.h"

#include <fstream>

#include "fuzz/campaign/repository.h"
#include "fuzz/report/ci_formats.h"
#include "runtime/base/file.h"
#include "runtime/base/output_check.h"

namespace temper {
namespace {

// GitHub's file for a step's summary has no extension.
bool MayBeMarkdown(const std::filesystem::path& file) {
  return file.extension() == ".md" || file.filename().string().starts_with("step_summary_");
}

// Other commands of the same CI step may have written to the file already.
absl::Status AppendToSummary(const std::filesystem::path& file, std::string_view text) {
  if (!Exists(file)) return WriteFile(file, text);
  std::ofstream stream(file, std::ios::app);
  stream << "\n" << text << std::flush;
  return stream ? absl::OkStatus() : Invalid(file.string(), ": cannot append to it");
}

}  // namespace

void CiFlags::Declare(Flags& flags) {
  flags.Text("--sarif", sarif_, "Write the findings to this file as SARIF");
  flags.Switch("--annotations", annotations_, "Print the failures as GitHub annotations");
  flags.Text("--summary", summary_, "Append a job summary in Markdown to this file");
}

absl::Status CiFlags::Check() const {
  for (const std::string& file : {sarif_, summary_}) {
    if (std::error_code error; std::filesystem::is_directory(file, error))
      return Invalid(file, ": is a folder; --sarif and --summary each name a file");
  }
  if (!sarif_.empty() && !summary_.empty() && IsSameFile(sarif_, summary_))
    return Invalid(sarif_, ": --sarif and --summary need a file each");
  ABSL_RETURN_IF_ERROR(CheckOutput(sarif_, {}, "Temper's SARIF", IsTemperSarif));
  return CheckOutput(summary_, {}, "named *.md", MayBeMarkdown);
}

absl::Status CiFlags::Write(const CiResults& results, Report& report) const {
  if (sarif_.empty() && summary_.empty() && !annotations_) return absl::OkStatus();
  // The command may have written a file of that name since it began.
  ABSL_RETURN_IF_ERROR(Check());
  SourceTree sources(ProjectFolder(), results.base_commit);
  CiRun run{.title = results.title, .problems = results.problems, .notes = results.notes};
  for (const FindingSummary& finding : results.findings)
    run.findings.push_back(ExplainFinding(finding, sources));
  if (!sarif_.empty()) {
    ABSL_RETURN_IF_ERROR(WriteFile(sarif_, FormatSarif(run, sources.ProjectFile())));
    report.json["sarif"] = sarif_;
  }
  if (!summary_.empty()) {
    ABSL_RETURN_IF_ERROR(AppendToSummary(summary_, FormatJobSummary(run)));
    report.json["summary"] = summary_;
  }
  if (annotations_) {
    const std::string annotations = FormatAnnotations(run);
    report.json["annotations"] = annotations;
    report.text += annotations;
  }
  return absl::OkStatus();
}

}  // namespace temper
