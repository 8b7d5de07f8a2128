#include "fuzz/report/report.h"

#include "absl/strings/str_join.h"

#include "cli/ci_flags.h"
#include "cli/command.h"
#include "cli/finding_commands.h"
#include "fuzz/campaign/repository.h"
#include "fuzz/report/ci_formats.h"
#include "runtime/base/file.h"
#include "runtime/base/output_check.h"

namespace temper {
namespace {

class ReportCommand final : public Command {
 public:
  Help help() const override {
    return {"report", "Write a campaign's page and JUnit file into its folder",
            "temper report --dir all --merge shard-0 --merge shard-1"};
  }

  void Declare(Flags& flags) override {
    flags.Text("--dir", campaign_, "The campaign's folder");
    flags.Repeated("--merge", shards_,
                   "First add the corpus, findings and runs of this other folder");
    flags.Text("--known-bugs", known_bugs_, "The list of known bugs; by default the checkout's");
    ci_.Declare(flags);
    flags.Text("--ticket", ticket_,
               "Print this finding as Markdown for a bug tracker, in place of the counts");
  }

  absl::StatusOr<Report> Run() override {
    ABSL_ASSIGN_OR_RETURN(const KnownBugs known, KnownBugs::LoadOrDefault(known_bugs_));
    ABSL_RETURN_IF_ERROR(ci_.Check());
    std::vector<CampaignFolder> shards;
    for (const std::string& path : shards_) {
      ABSL_ASSIGN_OR_RETURN(CampaignFolder shard, CampaignFolder::Open(path));
      shards.push_back(std::move(shard));
    }
    if (shards.empty()) ABSL_RETURN_IF_ERROR(CampaignFolder::Open(campaign_).status());
    const std::string page = std::filesystem::path(campaign_) / "report.html";
    const std::string junit = std::filesystem::path(campaign_) / "junit.xml";
    const std::array<std::filesystem::path, 1> inputs = {known_bugs_};
    ABSL_RETURN_IF_ERROR(CheckOutput(page, inputs, "a campaign's page", IsCampaignPage));
    ABSL_RETURN_IF_ERROR(CheckOutput(junit, inputs, "a campaign's JUnit file", IsCampaignJunit));
    ABSL_ASSIGN_OR_RETURN(const CampaignFolder folder, CampaignFolder::OpenOrCreate(campaign_));
    for (const CampaignFolder& shard : shards) ABSL_RETURN_IF_ERROR(folder.Merge(shard));
    ABSL_ASSIGN_OR_RETURN(const CampaignPages pages, RenderReport(folder, known));
    ABSL_RETURN_IF_ERROR(WriteFile(page, pages.html));
    ABSL_RETURN_IF_ERROR(WriteFile(junit, pages.junit));
    Report report = Counts(pages, page, junit, folder.ListDamaged());
    if (!ticket_.empty()) {
      ABSL_ASSIGN_OR_RETURN(report.text, Ticket(folder, pages.summaries));
      report.json["ticket"] = report.text;
    }
    ABSL_RETURN_IF_ERROR(ci_.Write({"Temper campaign", pages.summaries, pages.problems}, report));
    return report;
  }

 private:
  static Report Counts(const CampaignPages& pages, const std::string& page,
                       const std::string& junit, const std::vector<std::string>& damaged) {
    Report report{.json = {{"page", page},
                           {"junit", junit},
                           {"runs", pages.runs},
                           {"skipped", pages.skipped},
                           {"damaged", damaged}},
                  .text = absl::StrCat("Wrote ", page, " and ", junit, "\nRuns: ", pages.runs,
                                       ". Findings:")};
    std::vector<std::string> counts;
    for (const auto& [status, count] : pages.findings) {
      report.json[Name(status)] = count;
      counts.push_back(absl::StrCat(count, " ", Name(status)));
    }
    absl::StrAppend(&report.text, " ", absl::StrJoin(counts, ", "), ".\n");
    if (!damaged.empty())
      absl::StrAppend(&report.text, "\nDamaged, and set aside:\n  ", absl::StrJoin(damaged, "\n  "),
                      "\n");
    report.json["findings"] = Json::array();
    for (const FindingSummary& finding : pages.summaries)
      report.json["findings"].push_back(HistoryJson(finding));
    return report;
  }

  absl::StatusOr<std::string> Ticket(const CampaignFolder& folder,
                                     std::span<const FindingSummary> findings) const {
    ABSL_ASSIGN_OR_RETURN(const std::filesystem::path input, FindInput(ticket_, folder.root()));
    for (const FindingSummary& finding : findings) {
      if (!IsSameFile(finding.input.parent_path(), std::filesystem::absolute(input).parent_path()))
        continue;
      SourceTree sources(ProjectFolder());
      return FormatTicket(ExplainFinding(finding, sources));
    }
    return Invalid(input.string(), " belongs to no finding of ", campaign_, "; give its --dir");
  }

  std::string campaign_{kDefaultCampaign};
  std::vector<std::string> shards_;
  std::string known_bugs_;
  CiFlags ci_;
  std::string ticket_;
};

}  // namespace

std::unique_ptr<Command> MakeReportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace temper
