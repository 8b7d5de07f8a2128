#include <algorithm>

#include "absl/time/clock.h"

#include "cli/finding_commands.h"
#include "cli/stop_signals.h"
#include "runtime/base/file.h"
#include "runtime/base/output_check.h"

namespace temper {
namespace {

class MinimizeCommand final : public Command {
 public:
  Help help() const override {
    return {"minimize", "Shrink a failing case, and keep its signature",
            "temper minimize crash.toml --output small.toml"};
  }

  void Declare(Flags& flags) override {
    flags.Required("CASE", finding_, "A case file, or a finding's id or folder");
    flags.Text("--output", output_,
               "Where the result goes; by default beside the case, as NAME.min.toml");
    flags.Choice("--sanitizer", sanitizer_, kFuzzingBuilds,
                 "The build to use; by default where the case was found, or asan");
    flags.Time("--time", time_, "How long to shrink at most. Ctrl-C keeps what there is");
    flags.Text("--dir", campaign_,
               "The campaign that ids refer to, and that gets other bugs found on the way");
  }

  absl::StatusOr<Report> Run() override {
    ABSL_ASSIGN_OR_RETURN(const std::filesystem::path path, FindInput(finding_, campaign_));
    ABSL_ASSIGN_OR_RETURN(const Case c, LoadCase(path));
    ABSL_ASSIGN_OR_RETURN(const Build build, InContext(BuildFor(c, sanitizer_), path.string()));
    if (output_.empty()) output_ = std::filesystem::path(path).replace_extension(".min.toml");
    ABSL_RETURN_IF_ERROR(CheckOutputOf(path, c));
    Triage triage(CaseLimits{});
    ABSL_ASSIGN_OR_RETURN(std::optional<Crash> crash,
                          InContext(triage.Reproduce(c, build), path.string()));
    if (!crash)
      return Invalid(path.string(), " does not fail under ", build.sanitizer,
                     ", so there is nothing to keep");
    CatchStopSignals();
    triage.set_interrupted(InterruptedSoon);
    Progress progress;
    const absl::Time deadline = absl::Now() + time_;
    ABSL_ASSIGN_OR_RETURN(Triaged triaged,
                          MinimizeWithProgress(triage, *std::move(crash), time_, progress));
    ABSL_RETURN_IF_ERROR(SaveCase(output_, triaged.crash.c));
    Report report{Exit::kFinding, Summary(triaged, output_), SummaryText(triaged, output_)};
    report.json["other_findings"] = Json::array();
    // The other failures share the time that is left. Each is minimized for a third of its share,
    // because the replays that confirm it have no deadline.
    for (int64_t left = std::ssize(triaged.others); Crash& other : triaged.others) {
      const absl::Duration share = std::min(time_ / 4, (deadline - absl::Now()) / (3 * left--));
      ABSL_ASSIGN_OR_RETURN(const Triaged apart,
                            MinimizeWithProgress(triage, std::move(other), share, progress));
      if (apart.crash.finding.signature != triaged.crash.finding.signature)
        ABSL_RETURN_IF_ERROR(FileSeparately(apart, report));
    }
    return report;
  }

 private:
  absl::Status CheckOutputOf(const std::filesystem::path& path, Case c) const {
    std::vector<std::filesystem::path> inputs = {path};
    c.EditEachTensor([&](const CaseTensor& tensor) {
      if (!tensor.file.empty()) inputs.emplace_back(tensor.file);
    });
    if (std::error_code error; std::filesystem::is_directory(output_, error))
      return Invalid(output_, ": is a folder; --output names the file for the case");
    // A finding's record and report describe its case, so that case must not be replaced.
    if (const auto record = CampaignFolder::RecordBeside(output_);
        record.ok() && std::filesystem::path(output_).filename() == record->input &&
        !IsSameFile(output_, path))
      return Invalid(output_, ": is the input of a finding; choose another path");
    return CheckOutput(output_, inputs, "a case",
                       [](const std::filesystem::path& file) { return LoadCase(file).ok(); });
  }

  absl::Status FileSeparately(Triaged other, Report& report) const {
    ABSL_ASSIGN_OR_RETURN(const std::filesystem::path path,
                          FileFinding(other, "minimize", campaign_));
    report.json["other_findings"].push_back(Summary(other, path));
    absl::StrAppend(&report.text, "Also found, and filed separately: ", SummaryText(other, path));
    return absl::OkStatus();
  }

  std::string finding_;
  std::string output_;
  std::string sanitizer_;
  absl::Duration time_ = absl::Minutes(1);
  std::string campaign_{kDefaultCampaign};
};

}  // namespace

std::unique_ptr<Command> MakeMinimizeCommand() { return std::make_unique<MinimizeCommand>(); }

}  // namespace temper
