#include <algorithm>
#include <iostream>
#include <map>

#include "absl/strings/str_join.h"

#include "cli/campaign_flags.h"
#include "cli/ci_flags.h"
#include "cli/command.h"
#include "cli/commit_search.h"
#include "cli/stop_signals.h"
#include "fuzz/campaign/regression_cases.h"
#include "fuzz/campaign/targets.h"
#include "fuzz/report/report_text.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

// Each search builds several commits.
constexpr size_t kMaxSearchesForCommits = 3;
constexpr size_t kPlacesInAJobSummary = 100;
// This stands in the place of a known bug's ticket, which keeps a finding from failing the gate.
constexpr std::string_view kAlsoInTheBase = "also in the base";

FindingSummary SummaryOfFailure(const RegressionFailure& failure) {
  const FindingRecord& record = failure.record;
  const std::filesystem::path program = OwnBuilds() / record.sanitizer / "bin" / "temper_replay";
  return {
      .record = record,
      .status = FindingStatus::kNew,
      .input = failure.file,
      .details = failure.details,
      .replay = absl::StrCat(ShellWord(program.string()), " ", ShellWord(failure.file.string()))};
}

// Copies the corpus of the campaign `from`, and returns how many entries it has.
absl::StatusOr<int64_t> CopyCorpus(const CampaignFolder& from, const CampaignFolder& to) {
  int64_t entries = 0;
  for (const std::string_view target : kAllFuzzTargets) {
    for (const std::string& name : CampaignFolder::List(from.Corpus(target))) {
      std::error_code error;
      if (!std::filesystem::is_regular_file(from.Corpus(target) / name, error)) continue;
      std::filesystem::create_directories(to.Corpus(target), error);
      if (!Exists(to.Corpus(target) / name))
        std::filesystem::copy_file(from.Corpus(target) / name, to.Corpus(target) / name, error);
      if (error) return absl::UnavailableError(absl::StrCat(name, ": ", error.message()));
      ++entries;
    }
  }
  return entries;
}

class GateCommand final : public Command {
 public:
  Help help() const override {
    return {"gate", "Fail on the findings that a change adds",
            "temper gate origin/main --corpus campaign --sarif temper.sarif"};
  }

  void Declare(Flags& flags) override {
    flags.Required("BASE", base_, "The commit that the change is to be merged into");
    campaign_.Declare(flags);
    flags.Text("--corpus", corpus_, "Start from the corpus of this campaign, which is only read");
    ci_.Declare(flags);
  }

  absl::StatusOr<Report> Run() override {
    if (base_.empty()) return Invalid("BASE is empty; expected a commit");
    ABSL_RETURN_IF_ERROR(ci_.Check());
    ABSL_RETURN_IF_ERROR(campaign_.Prepare(base_));
    results_ = {.title = "Temper's gate", .base_commit = campaign_.options().change->base};
    ABSL_RETURN_IF_ERROR(TakeCorpus());
    CatchStopSignals();
    ABSL_RETURN_IF_ERROR(RunCases());
    ABSL_ASSIGN_OR_RETURN(CampaignOutcome outcome, campaign_.Run());
    std::ranges::copy(outcome.summary.findings, std::back_inserter(results_.findings));
    results_.problems = outcome.summary.log.problems;
    if (Interrupted()) results_.problems.emplace_back("it was interrupted");
    ABSL_RETURN_IF_ERROR(CompareWithEarlierCommits());
    // An entry that has expired fails the gate even if the base has it too.
    if (const std::optional<Finding> stale = campaign_.known_bugs().FindStale())
      AddStaleEntry(*stale);

    Report report = std::move(outcome.report);
    report.exit = ExitOfRun(results_.findings, results_.problems);
    Describe(report);
    std::ranges::copy(outcome.aim->Describe(kPlacesInAJobSummary),
                      std::back_inserter(results_.notes));
    ABSL_RETURN_IF_ERROR(ci_.Write(results_, report));
    return report;
  }

 private:
  // A pull request may come before the first nightly run, so a missing corpus is only noted.
  absl::Status TakeCorpus() {
    ABSL_ASSIGN_OR_RETURN(const CampaignFolder own,
                          CampaignFolder::OpenOrCreate(campaign_.options().folder));
    if (corpus_.empty()) return absl::OkStatus();
    if (CampaignFolder::List(corpus_).empty()) {
      results_.notes.push_back("There is no campaign in " + corpus_ + ", so it gave no corpus.");
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(const CampaignFolder other, CampaignFolder::Open(corpus_));
    ABSL_ASSIGN_OR_RETURN(const int64_t entries, CopyCorpus(other, own));
    results_.notes.push_back(absl::StrCat("Corpus entries from ", corpus_, ": ", entries, "."));
    return absl::OkStatus();
  }

  absl::Status RunCases() {
    std::vector<std::string> builds = campaign_.options().sanitizers;
    if (builds.size() > 1) std::erase(builds, kFastBuild);
    std::cerr << "Running the regression cases\n";
    ABSL_ASSIGN_OR_RETURN(
        const RegressionResults cases,
        RunRegressionCases(OwnRepro() / "cases", builds, campaign_.KnownBugsFile(),
                           campaign_.options().jobs, [] { return !Interrupted(); }));
    for (const std::string& reason : cases.skipped) std::cerr << "Skipped " << reason << "\n";
    std::ranges::transform(cases.failures, std::back_inserter(results_.findings), SummaryOfFailure);
    cases_json_ = {
        {"runs", cases.runs}, {"failed", cases.failures.size()}, {"skipped", cases.skipped}};
    results_.notes.push_back(absl::StrCat(
        "Runs of regression cases under ", absl::StrJoin(builds, " and "), ": ", cases.runs,
        ". Skipped: ", cases.skipped.size(), ". Failures: ", cases.failures.size(), "."));
    return absl::OkStatus();
  }

  void AddStaleEntry(const Finding& stale) {
    const std::filesystem::path list = campaign_.KnownBugsFile();
    FindingSummary& finding = results_.findings.emplace_back(SummaryOfFailure(
        {list, RecordOfRegressionCase(list, campaign_.options().sanitizers[0], stale.signature),
         stale.details}));
    finding.replay = absl::StrCat(ShellWord(ProgramFolder().string() + "/temper_replay"),
                                  " --known-bugs ", ShellWord(list.string()));
  }

  // Excuses the failures that the base has too, and looks for the commits that brought the others
  // in. A failure that cannot be tried at the base counts as new.
  absl::Status CompareWithEarlierCommits() {
    std::vector<FindingSummary*> failures;
    for (FindingSummary& finding : results_.findings) {
      if (finding.is_failure() && finding.record.failures > 0) failures.push_back(&finding);
    }
    if (failures.empty()) return absl::OkStatus();
    const absl::StatusOr<std::unique_ptr<CommitBuilds>> builds = CommitBuilds::Open();
    if (!builds.ok()) {
      results_.notes.push_back(
          absl::StrCat("Every failure counts as new, since ", builds.status().message(), "."));
      return absl::OkStatus();
    }
    for (FindingSummary* finding : failures) {
      const CommitVerdict verdict =
          CommitSearch(**builds, finding->record, finding->input).Judge(results_.base_commit);
      if (verdict.kind == CommitVerdict::Kind::kBad) finding->ticket = kAlsoInTheBase;
      if (verdict.may_hide_the_bug)
        commits_[finding->record.id] = Invalid("the base may have the bug too");
      if (verdict.kind == CommitVerdict::Kind::kSkip)
        results_.notes.push_back(absl::StrCat(finding->record.id,
                                              " counts as new, since the base "
                                              "cannot tell: ",
                                              verdict.reason));
    }
    for (FindingSummary* finding : failures) {
      if (finding->is_failure()) ABSL_RETURN_IF_ERROR(FindCommit(**builds, *finding));
    }
    return absl::OkStatus();
  }

  absl::Status FindCommit(const CommitBuilds& builds, FindingSummary& finding) {
    const std::string& id = finding.record.id;
    if (!commits_.contains(id) && commits_.size() < kMaxSearchesForCommits) {
      ABSL_ASSIGN_OR_RETURN(const std::string head, Repository(ProjectFolder()).Resolve("HEAD"));
      commits_[id] = head == results_.base_commit
                         ? Invalid("the change is not committed")
                         : CommitSearch(builds, finding.record, finding.input)
                               .FindFirstBad(results_.base_commit, head);
    }
    if (!commits_.contains(id) || !commits_[id].ok() || commits_[id]->size() != 1)
      return absl::OkStatus();
    finding.record.first_bad_commit = commits_[id]->front().hash;
    return RecordFirstBadCommit(finding.input, commits_[id]->front());
  }

  void Describe(Report& report) const {
    std::vector<std::string> lines = results_.notes;
    report.json["base"] = results_.base_commit;
    report.json["regression_cases"] = cases_json_;
    report.json["problems"] = results_.problems;
    report.json["findings"] = Json::array();
    for (const FindingSummary& finding : results_.findings) {
      if (finding.status == FindingStatus::kFixed) continue;
      const FindingRecord& record = finding.record;
      Json& json = report.json["findings"].emplace_back(FindingJson(finding));
      json["new"] = finding.is_failure();
      lines.push_back(absl::StrCat(finding.ticket.value_or("NEW under " + record.sanitizer), ": ",
                                   record.signature, "\n  ", finding.input.string()));
      const auto commits = commits_.find(record.id);
      if (!finding.is_failure() || commits == commits_.end()) continue;
      json["commits"] = CommitsJson(commits->second.value_or(std::vector<Commit>()));
      lines.push_back(commits->second.ok() ? "  " + CommitsText(*commits->second)
                                           : absl::StrCat("  No commit is named: ",
                                                          commits->second.status().message()));
    }
    lines.emplace_back(report.exit == Exit::kClean ? "The gate passes." : "The gate fails.");
    absl::StrAppend(&report.text, "\n", Printable(absl::StrJoin(lines, "\n")), "\n");
  }

  std::string base_;
  CampaignFlags campaign_{"gate", absl::Minutes(4), /*seed=*/1};
  std::string corpus_;
  CiFlags ci_;
  CiResults results_;
  Json cases_json_;
  std::map<std::string, absl::StatusOr<std::vector<Commit>>> commits_;  // By the finding's id.
};

}  // namespace

std::unique_ptr<Command> MakeGateCommand() { return std::make_unique<GateCommand>(); }

}  // namespace temper
