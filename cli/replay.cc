#include "repro/replay.h"

#include <algorithm>
#include <iostream>

#include "cli/command.h"
#include "repro/builds.h"

namespace temper {
namespace {

class ReplayCommand final : public Command {
 public:
  Help help() const override {
    return {"replay", "Run case files in fresh processes, with every oracle on",
            "temper replay campaign/findings/1a2b3c4d/case.toml --runs 5"};
  }

  void Declare(Flags& flags) override {
    flags.Required("CASE", cases_, "A case file");
    flags.Choice("--sanitizer", sanitizer_, kSanitizers,
                 "The build to use; by default where the case was found, or asan");
    flags.Integer("--runs", runs_, 1, 1'000'000, "Processes per case");
  }

  absl::StatusOr<Report> Run() override {
    Report report{.json = {{"results", Json::array()}}};
    bool inconclusive = false;
    for (const std::string& path : cases_) {
      const absl::StatusOr<ReplayResult> replayed =
          Replay(path, sanitizer_, static_cast<int>(runs_));
      if (!replayed.ok()) {
        // One bad case must not hide what the others found.
        std::cerr << "temper: " << replayed.status().message() << "\n";
        report.json["results"].push_back({{"case", path},
                                          {"status", "error"},
                                          {"error", replayed.status().message()},
                                          {"runs", 0},
                                          {"failures", 0},
                                          {"signature", nullptr},
                                          {"trace_hashes", Json::array()}});
        report.exit = std::max(
            report.exit, IsBadInput(replayed.status()) ? Exit::kBadInput : Exit::kBrokenHarness);
        continue;
      }
      const ReplayResult& result = *replayed;
      std::string status = "passed";
      std::string detail = "\n";
      if (result.first) {
        status = "failed";
        detail =
            absl::StrCat(" ", result.failures, " of ", runs_, " runs: ", result.first->signature,
                         "\n", result.first->details, "\n\n");
        report.exit = std::max(report.exit, Exit::kFinding);
      } else if (!result.cannot_reproduce.empty()) {
        status = "cannot reproduce here";
        detail = absl::StrCat(": ", result.cannot_reproduce, "\n");
        inconclusive = true;
      }
      absl::StrAppend(&report.text, path, " (", result.sanitizer, "): ", status, detail);
      // A case with one thread makes no scheduling decisions, so it has no trace.
      report.json["results"].push_back(
          {{"case", path},
           {"sanitizer", result.sanitizer},
           {"status", status},
           {"runs", runs_},
           {"failures", result.failures},
           {"signature", result.first ? Json(result.first->signature) : Json()},
           {"trace_hashes", Json::array()}});
    }
    if (inconclusive && report.exit == Exit::kClean) report.exit = Exit::kBrokenHarness;
    return report;
  }

 private:
  std::vector<std::string> cases_;
  std::string sanitizer_;
  int64_t runs_ = 1;
};

}  // namespace

std::unique_ptr<Command> MakeReplayCommand() { return std::make_unique<ReplayCommand>(); }

}  // namespace temper
