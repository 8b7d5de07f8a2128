#include "repro/launch/replay.h"

#include <algorithm>
#include <iostream>

#include "cli/bisect_and_debug.h"
#include "cli/command.h"
#include "cli/finding_commands.h"
#include "fuzz/campaign/byte_inputs.h"
#include "fuzz/campaign/replay_needs.h"
#include "repro/launch/binding_targets.h"
#include "repro/launch/builds.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

constexpr std::string_view kSkipped = "cannot reproduce here";

class ReplayCommand final : public Command {
 public:
  Help help() const override {
    return {"replay", "Run case files in fresh processes, with every oracle on",
            "temper replay 1a2b3c --runs 5"};
  }

  void Declare(Flags& flags) override {
    flags.Required("CASE", cases_, "A case file, or a finding's id or folder");
    flags.Choice("--sanitizer", options_.sanitizer, kFuzzingBuilds,
                 "The build to use; by default where the case was found, or asan");
    flags.Integer("--runs", options_.runs, 1, 1'000'000, "Processes per case");
    flags.Integer(
        "--schedules", options_.schedules, -1, 1'000'000,
        "Seeded schedules to try after the case's own; -1 means 40, or 4 if each needs a process");
    flags.Switch("--trace", options_.trace,
                 "Print the interleaving that failed, or else the case's own");
    flags.Switch("--sweep", options_.sweep,
                 "Make each allocation, thread start, preparation and launch fail in turn");
    flags.Switch("--free-running", options_.free_running,
                 "Run threads in parallel, with no scheduler");
    flags.Switch(
        "--bisect", bisect_,
        "For git bisect run: rebuild, then exit with 0 for good, 1 for bad, 125 if it cannot tell");
    flags.Text("--signature", signature_,
               "With --bisect: the failure that is bad; by default the case's own");
    flags.Switch("--debugger", debugger_, "Run the failing schedule in gdb, up to the failure");
    flags.Text("--builds", builds_, "Another checkout's build folder, to replay there");
    flags.Text("--dir", campaign_, "The campaign that ids refer to");
  }

  absl::StatusOr<Report> Run() override {
    if (!builds_.empty()) options_.builds = builds_;
    if (!bisect_ && !signature_.empty()) return Invalid("--signature needs --bisect");
    if (!bisect_ && !debugger_) return ReplayAll();
    if (cases_.size() > 1 || (bisect_ && debugger_))
      return Invalid("--bisect and --debugger take one case, and exclude each other");
    const absl::StatusOr<std::string> path = PathOf(cases_[0]);
    if (debugger_) return path.ok() ? Debug(*path, options_) : path.status();
    // git would take the status of an error for a bad commit. Bisect gives "cannot tell".
    if (!path.ok()) std::cerr << "temper: " << path.status().message() << "\n";
    return Bisect(path.value_or(cases_[0]), options_, signature_);
  }

 private:
  absl::StatusOr<std::string> PathOf(const std::string& word) const {
    if (word.ends_with(".onnx") || word.ends_with(".onnxtxt"))
      return Invalid(word, " is a model, not a case; to check a model, use `temper reproduce`");
    std::error_code error;
    if (!LooksLikeFindingId(word) && !std::filesystem::is_directory(word, error)) return word;
    ABSL_ASSIGN_OR_RETURN(const std::filesystem::path input, FindInput(word, campaign_));
    return input.string();
  }

  // Only its fuzzer can run the input of a byte-level target.
  absl::StatusOr<ReplayResult> ReplayByteInput(const std::filesystem::path& path,
                                               const FindingRecord& record) const {
    if (options_.trace || options_.sweep || options_.free_running || !builds_.empty())
      return Invalid(path.string(), " is no case, so only --runs and --sanitizer apply to it");
    ReplayResult result;
    result.sanitizer = options_.sanitizer.empty() ? record.sanitizer : options_.sanitizer;
    ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    if (IsBindingTarget(record.target) &&
        !Build{result.sanitizer}.Invoke("fuzz_" + record.target).ok()) {
      result.cannot_reproduce = kHowToBuildBindingTargets;
      return result;
    }
    ABSL_ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Create());
    const Triage triage(std::move(folder), CaseLimits{});
    for (int64_t run = 0; run < options_.runs; ++run) {
      ABSL_ASSIGN_OR_RETURN(
          const std::optional<Finding> finding,
          ReplayBytes({record.target, result.sanitizer, record.isa, "", "", bytes}, triage, {}));
      if (finding && ++result.failures == 1) result.first = finding;
    }
    if (result.first) return result;
    result.cannot_reproduce =
        result.sanitizer != record.sanitizer
            ? "it was found under " + record.sanitizer
            : std::string(CheckCanReplay(Case(), record.where(), record.kernels,
                                         "fuzz_" + record.target, /*allows_cuda=*/false)
                              .message());
    return result;
  }

  absl::StatusOr<ReplayResult> ReplayInput(const std::filesystem::path& path) const {
    if (path.extension() != ".bin") return Replay(path, options_);
    ABSL_ASSIGN_OR_RETURN(const FindingRecord record, RecordOfByteInput(path));
    return ReplayByteInput(path, record);
  }

  // How one case ended.
  struct Outcome {
    std::string status;
    std::string text;
    Exit exit = Exit::kClean;
  };

  Outcome OutcomeOf(const ReplayResult& result) const {
    if (result.first) {
      return {
          "failed",
          absl::StrCat("failed ", result.failures, " of ", options_.runs,
                       " runs: ", result.first->signature, "\n", result.running_kernel,
                       result.running_kernel.empty() ? "" : "\n", result.first->details, "\n",
                       result.failed_with.empty() ? "" : "\nIt failed with ", result.failed_with),
          Exit::kFinding};
    }
    if (!result.missed_checks.empty())
      return {"missed a check", "missed a check\n" + result.missed_checks, Exit::kBadInput};
    if (!result.cannot_reproduce.empty())
      return {std::string(kSkipped),
              absl::StrCat("skipped, ", kSkipped, ": ", result.cannot_reproduce)};
    if (result.steps_without_effect == 0) return {"passed", "passed"};
    return {"passed", absl::StrCat("passed; steps that were always skipped or refused: ",
                                   result.steps_without_effect)};
  }

  void AddResult(const std::string& path, const ReplayResult& result, Report& report) const {
    const Outcome outcome = OutcomeOf(result);
    report.exit = std::max(report.exit, outcome.exit);
    // A failure's cause comes before its trace, which may have thousands of lines.
    const std::string text = absl::StrCat(path, " (", result.sanitizer, "): ", outcome.text, "\n");
    report.text += result.first ? text + result.trace : result.trace + text;
    Json json = {{"case", path},
                 {"sanitizer", result.sanitizer},
                 {"status", outcome.status},
                 {"runs", options_.runs},
                 {"failures", result.failures},
                 {"signature", result.first ? Json(result.first->signature) : Json()},
                 {"trace_hashes", result.trace_hashes},
                 {"steps_without_effect", result.steps_without_effect}};
    if (result.first) json["details"] = result.first->details;
    if (!result.missed_checks.empty() || !result.cannot_reproduce.empty())
      json["reason"] =
          result.missed_checks.empty() ? result.cannot_reproduce : result.missed_checks;
    for (size_t seam = 0; seam < result.positions.size() && options_.sweep; ++seam) {
      json["positions"][Fault::kNames[seam]] = result.positions[seam];
      absl::StrAppend(&report.text, "  ", Fault::kNames[seam], ": ", result.positions[seam],
                      " positions\n");
    }
    if (options_.trace) json["trace"] = result.trace;
    report.json["results"].push_back(std::move(json));
  }

  static void AddError(const std::string& path, const absl::Status& error, Report& report) {
    std::cerr << "temper: " << error.message() << "\n";
    report.json["results"].push_back({{"case", path},
                                      {"status", "error"},
                                      {"error", error.message()},
                                      {"runs", 0},
                                      {"failures", 0},
                                      {"signature", nullptr},
                                      {"trace_hashes", Json::array()}});
    report.exit = std::max(report.exit, IsBadInput(error) ? Exit::kBadInput : Exit::kBrokenHarness);
  }

  Report ReplayAll() const {
    Report report{.json = {{"results", Json::array()}}};
    int64_t passed = 0;
    int64_t skipped = 0;
    for (const std::string& word : cases_) {
      // One bad case must not hide what the others found.
      const absl::StatusOr<std::string> found = PathOf(word);
      const std::string path = found.value_or(word);
      const absl::StatusOr<ReplayResult> result = found.ok() ? ReplayInput(path) : found.status();
      result.ok() ? AddResult(path, *result, report) : AddError(path, result.status(), report);
      const std::string status = report.json["results"].back()["status"];
      passed += status == "passed" ? 1 : 0;
      skipped += status == kSkipped ? 1 : 0;
    }
    const int64_t failed = std::ssize(cases_) - passed - skipped;
    report.json.update({{"passed", passed}, {"failed", failed}, {"skipped", skipped}});
    if (cases_.size() > 1)
      absl::StrAppend(&report.text, passed, " passed, ", failed, " failed, ", skipped,
                      " skipped\n");
    if (skipped > 0 && report.exit == Exit::kClean) report.exit = Exit::kBrokenHarness;
    return report;
  }

  std::vector<std::string> cases_;
  bool bisect_ = false;
  bool debugger_ = false;
  std::string signature_;
  std::string builds_;
  std::string campaign_{kDefaultCampaign};
  ReplayOptions options_;
};

}  // namespace

std::unique_ptr<Command> MakeReplayCommand() { return std::make_unique<ReplayCommand>(); }

}  // namespace temper
