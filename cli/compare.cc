#include "absl/strings/ascii.h"

#include "cli/finding_commands.h"
#include "fuzz/campaign/targets.h"
#include "repro/launch/verdict.h"
#include "repro/triage/comparison.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

constexpr size_t kShownChanges = 20;

// Returns the case files in or below `path`. In a campaign, only its corpus and its findings count.
absl::StatusOr<std::vector<fs::path>> CasesIn(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error)) return Invalid(path.string(), ": no such file or folder");
  if (!fs::is_directory(path, error)) return std::vector{path};
  std::vector<fs::path> cases;
  const bool is_campaign = CampaignFolder::Open(path).ok();
  for (const std::string& name : CampaignFolder::List(path)) {
    const bool holds_bytes = path.filename() == "corpus" &&
                             std::ranges::count(kAllFuzzTargets, name) > 0 && !RunsCases(name);
    if (holds_bytes || (is_campaign && name != "corpus" && name != "findings")) continue;
    ABSL_ASSIGN_OR_RETURN(const std::vector<fs::path> below, CasesIn(path / name));
    cases.insert(cases.end(), below.begin(), below.end());
  }
  return cases;
}

// Returns the build that stands in a folder such as build/asan.
Build BuildIn(const std::string& folder) {
  const fs::path path = (fs::absolute(folder) / "").lexically_normal().parent_path();
  return {path.filename(), "", path.parent_path()};
}

void AppendChanges(std::string_view heading, const std::vector<std::string>& lines,
                   Report& report) {
  absl::StrAppend(&report.text, "\nChanges in ", heading, ": ", lines.size(), "\n");
  for (size_t index = 0; index < std::min(lines.size(), kShownChanges); ++index)
    absl::StrAppend(&report.text, "  ", lines[index], "\n");
  if (lines.size() > kShownChanges) report.text += "  ... (--json lists all)\n";
  if (!lines.empty()) report.exit = Exit::kFinding;
}

class CompareCommand final : public Command {
 public:
  Help help() const override {
    return {"compare", "Replay a corpus on two builds, and list what changed",
            "temper compare ../before/build/asan build/asan campaign"};
  }

  void Declare(Flags& flags) override {
    flags.Required("BEFORE", before_, "A build's folder, which holds bin/temper_replay");
    flags.Required("AFTER", after_, "The folder of the build to compare it with");
    flags.Required("CORPUS", corpora_, "Case files, folders of them, or a campaign");
  }

  absl::StatusOr<Report> Run() override {
    for (const std::string& folder : {before_, after_}) {
      absl::StatusOr<Invocation> program = BuildIn(folder).Invoke("temper_replay");
      if (!program.ok()) return Invalid(folder, " is no build: it has no bin/temper_replay");
      program->arguments.emplace_back("--libraries");
      ABSL_ASSIGN_OR_RETURN(const ProcessResult said, RunProcess(*program, absl::Minutes(1)));
      libraries_.emplace_back(absl::StripAsciiWhitespace(said.output));
    }
    std::vector<fs::path> cases;
    for (const std::string& corpus : corpora_) {
      ABSL_ASSIGN_OR_RETURN(const std::vector<fs::path> more, CasesIn(corpus));
      cases.insert(cases.end(), more.begin(), more.end());
    }
    Comparison comparison(BuildIn(before_), BuildIn(after_));
    Progress progress;
    int64_t compared = 0;
    for (size_t index = 0; index < cases.size(); ++index) {
      progress.Show(static_cast<double>(index) / static_cast<double>(cases.size()),
                    absl::StrCat("file ", index + 1, " of ", cases.size()));
      const absl::StatusOr<CaseChanges> changes = comparison.Run(cases[index]);
      if (IsSkipped(changes.status())) {
        skipped_.push_back(absl::StrCat(cases[index].string(), ": ", changes.status().message()));
        continue;
      }
      if (!changes.ok() && !IsBadInput(changes.status())) return changes.status();
      // A corpus and a finding's folder also hold files that are not cases.
      if (!changes.ok()) {
        if (cases[index].extension() == ".toml") return changes.status();
        if (cases[index].parent_path().parent_path().filename() != "findings")
          progress.Note(absl::StrCat("skipped: ", changes.status().message()));
        continue;
      }
      ++compared;
      Add(cases[index], *changes);
    }
    if (compared == 0 && !skipped_.empty())
      return absl::UnavailableError("every case was skipped, as was " + skipped_[0]);
    if (compared == 0) return Invalid("the corpus holds no case");
    return Summarize(compared);
  }

 private:
  void Add(const std::string& path, const CaseChanges& changes) {
    if (changes.outcome_before != changes.outcome_after) {
      findings_.push_back(
          {{"case", path}, {"before", changes.outcome_before}, {"after", changes.outcome_after}});
      finding_lines_.push_back(
          absl::StrCat(path, ": ", changes.outcome_before, " -> ", changes.outcome_after));
    }
    if (!changes.value.empty()) {
      values_.push_back({{"case", path}, {"difference", changes.value}});
      value_lines_.push_back(absl::StrCat(path, ": ", changes.value));
    }
    for (const CaseChanges::Kernel& kernel : changes.kernels)
      kernels_[{kernel.before, kernel.after}].push_back(path);
  }

  Report Summarize(int64_t compared) {
    Report report{.json = {{"cases", compared},
                           {"skipped", skipped_},
                           {"libraries", libraries_},
                           {"findings", findings_},
                           {"values", values_},
                           {"kernels", Json::array()}},
                  .text = absl::StrCat(compared, " cases compared, with ", libraries_[0],
                                       " and with ", libraries_[1], ".\n")};
    for (const std::string& skipped : skipped_)
      absl::StrAppend(&report.text, "Skipped ", skipped, "\n");
    std::vector<std::string> kernel_lines;
    for (const auto& [change, cases] : kernels_) {
      report.json["kernels"].push_back({{"before", change.first},
                                        {"after", change.second},
                                        {"count", cases.size()},
                                        {"case", cases[0]}});
      kernel_lines.push_back(absl::StrCat(change.first, " -> ", change.second, ": ", cases.size(),
                                          " x, as in ", cases[0]));
    }
    AppendChanges("findings", finding_lines_, report);
    AppendChanges("values", value_lines_, report);
    AppendChanges("kernel choice", kernel_lines, report);
    return report;
  }

  std::string before_;
  std::string after_;
  std::vector<std::string> corpora_;
  std::vector<std::string> libraries_;
  std::vector<std::string> skipped_;  // "CASE: why it was skipped"
  Json findings_ = Json::array();
  Json values_ = Json::array();
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> kernels_;
  std::vector<std::string> finding_lines_;
  std::vector<std::string> value_lines_;
};

}  // namespace

std::unique_ptr<Command> MakeCompareCommand() { return std::make_unique<CompareCommand>(); }

}  // namespace temper
