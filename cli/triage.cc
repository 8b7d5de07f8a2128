#include <algorithm>

#include "absl/strings/str_join.h"

#include "cli/finding_commands.h"
#include "repro/launch/known_bugs.h"
#include "repro/triage/log_file.h"

namespace temper {
namespace {

constexpr size_t kShownPlaces = 5;

// The reports that share a signature.
struct Group {
  std::vector<std::string> places;  // "file:line"
  std::string details;              // The text of the first report.
};

class TriageCommand final : public Command {
 public:
  Help help() const override {
    return {"triage", "Group the sanitizer reports in logs, and match them to known findings",
            "temper triage ci-logs/*.txt"};
  }

  void Declare(Flags& flags) override {
    flags.Required("LOG", logs_, "A log; - is standard input");
    flags.Text("--dir", campaign_, "The campaign whose findings to match");
    flags.Text("--known-bugs", known_bugs_, "The list of known bugs; by default the checkout's");
  }

  absl::StatusOr<Report> Run() override {
    ABSL_ASSIGN_OR_RETURN(const KnownBugs known, KnownBugs::LoadOrDefault(known_bugs_));
    const absl::StatusOr<CampaignFolder> campaign = CampaignFolder::Open(campaign_);
    if (campaign_ != kDefaultCampaign) ABSL_RETURN_IF_ERROR(campaign.status());
    for (const std::string& log : logs_) ABSL_RETURN_IF_ERROR(Read(log));
    const std::map<std::string, std::string> regressions = RegressionCases();
    std::vector<std::pair<std::string, Group>> groups(groups_.begin(), groups_.end());
    std::ranges::stable_sort(groups, std::greater<>(),
                             [](const auto& entry) { return entry.second.places.size(); });
    Report report{groups.empty() ? Exit::kClean : Exit::kFinding,
                  {{"groups", Json::array()}},
                  groups.empty() ? "No reports.\n" : ""};
    for (const auto& [signature, group] : groups) {
      Json matches = {{"finding", nullptr}, {"ticket", nullptr}, {"regression_case", nullptr}};
      ABSL_ASSIGN_OR_RETURN(const std::optional<FindingRecord> record,
                            campaign.ok() ? campaign->LoadFinding(CampaignFolder::IdOf(signature))
                                          : std::optional<FindingRecord>());
      if (record) matches["finding"] = record->id;
      if (const auto bug = std::ranges::find(known.bugs(), signature, &KnownBug::signature);
          bug != known.bugs().end())
        matches["ticket"] = bug->ticket;
      if (regressions.contains(signature)) matches["regression_case"] = regressions.at(signature);
      Add(signature, group, matches, report);
    }
    return report;
  }

 private:
  absl::Status Read(const std::string& log) {
    ABSL_ASSIGN_OR_RETURN(std::vector<LoggedFinding> findings, ReadLog(log));
    for (LoggedFinding& logged : findings) {
      Group& group = groups_[logged.finding.signature];
      if (group.places.empty()) group.details = std::move(logged.finding.details);
      group.places.push_back(absl::StrCat(log, ":", logged.line));
    }
    return absl::OkStatus();
  }

  // Returns the file names of the promoted cases, by the signature that each guards against.
  static std::map<std::string, std::string> RegressionCases() {
    std::map<std::string, std::string> cases;
    const std::filesystem::path folder = OwnRepro() / "cases";
    for (const std::string& name : CampaignFolder::List(folder)) {
      const absl::StatusOr<Case> c = name.ends_with(".toml") ? LoadCase(folder / name) : Case();
      if (c.ok() && c->found) cases[c->found->signature] = name;
    }
    return cases;
  }

  static void Add(const std::string& signature, const Group& group, const Json& matches,
                  Report& report) {
    Json json = {{"signature", signature},
                 {"count", group.places.size()},
                 {"places", group.places},
                 {"report", group.details}};
    json.update(matches);
    report.json["groups"].push_back(std::move(json));
    std::vector<std::string> known;
    for (const auto& [kind, match] : matches.items()) {
      if (!match.is_null())
        known.push_back(absl::StrCat(kind == "regression_case" ? "regression case" : kind, " ",
                                     match.get<std::string>()));
    }
    const std::span shown =
        std::span(group.places).first(std::min(group.places.size(), kShownPlaces));
    absl::StrAppend(&report.text, group.places.size(), " x ", signature, "\n  at ",
                    absl::StrJoin(shown, ", "),
                    shown.size() < group.places.size() ? ", ...\n" : "\n",
                    known.empty() ? "  not known" : "  matches ", absl::StrJoin(known, ", "), "\n");
  }

  std::vector<std::string> logs_;
  std::string campaign_{kDefaultCampaign};
  std::string known_bugs_;
  std::map<std::string, Group> groups_;
};

}  // namespace

std::unique_ptr<Command> MakeTriageCommand() { return std::make_unique<TriageCommand>(); }

}  // namespace temper
