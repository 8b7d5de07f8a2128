#include "cli/campaign_flags.h"

#include <algorithm>
#include <limits>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

#include "cli/finding_commands.h"
#include "cli/model_seeds.h"
#include "cli/progress.h"
#include "cli/stop_signals.h"
#include "fuzz/campaign/repository.h"
#include "fuzz/campaign/targets.h"
#include "fuzz/generator/aimed/aimed_mutator.h"
#include "runtime/base/limits.h"

namespace temper {
namespace {

constexpr size_t kPlacesInASummary = 8;
constexpr uint64_t kLeastCaseMemory = uint64_t{256} << 20;

std::string ProgressLine(const CampaignProgress& progress, absl::Duration planned) {
  const int64_t fixed =
      std::ranges::count(progress.findings, FindingStatus::kFixed, &FindingState::status);
  // Each fuzzer's first turn, and the work on a failure, go on after the time is up.
  const bool is_late = progress.elapsed >= planned + absl::Seconds(1);
  return absl::StrFormat("%d/%d s%s, inputs: %d, findings: %d",
                         absl::ToInt64Seconds(progress.elapsed), absl::ToInt64Seconds(planned),
                         is_late ? " (finishing due turns)" : "", progress.executions,
                         std::ssize(progress.findings) - fixed);
}

Json FuzzerJson(const FuzzerRecord& fuzzer) {
  const auto count = [&](const char* name) { return CountOf(fuzzer.counters, name); };
  const auto ratio = [&](const char* name, double divisor) {
    return static_cast<double>(count(name)) / divisor;
  };
  Json json = {{"target", fuzzer.target},
               {"sanitizer", fuzzer.sanitizer},
               {"executions", fuzzer.executions},
               {"seconds", fuzzer.seconds},
               {"edges", fuzzer.edges},
               {"seconds_by_isa", fuzzer.seconds_by_isa},
               {"kills", count(kKillsCounter)},
               {"skipped", CountersUnder(kSkippedPrefix, fuzzer.counters)}};
  if (const int64_t graphs = count(kGraphsCounter); graphs > 0) {
    json["graphs_compared"] = graphs;
    json["graphs_per_core_second"] = ratio(kGraphsCounter, fuzzer.seconds);
    json["mean_nodes"] = ratio(kNodesCounter, static_cast<double>(graphs));
    json["median_tensor_elements"] = MedianTensorElements(fuzzer.counters);
    json["clean_errors"] = count(kCleanErrorsCounter);
    for (const auto& [name, launches] : CountersUnder(kLaunchesPrefix, fuzzer.counters)) {
      const std::pair<std::string, std::string> op_and_kernel = absl::StrSplit(name, '/');
      json["launches"][op_and_kernel.first][op_and_kernel.second] = launches;
    }
  }
  if (const int64_t schedules = count(kSchedulesCounter); schedules > 0) {
    json["distinct_schedules"] = schedules;
    json["schedules_per_core_second"] = ratio(kSchedulesCounter, fuzzer.seconds);
    json["mean_scheduling_points"] =
        ratio(kSchedulingPointsCounter, static_cast<double>(schedules));
    json["child_processes"] = count(kChildProcessesCounter);
  }
  return json;
}

Json RunSummaryJson(const RunSummary& summary) {
  Json json = {{"targets", Json::array()},
               {"skipped", CountersUnder(kSkippedPrefix, TotalCounters(summary.log.fuzzers))},
               {"findings", Json::array()},
               {"fixed", Json::array()},
               {"slow", summary.log.slow_inputs},
               {"damaged", summary.damaged},
               {"problems", summary.log.problems}};
  for (const FuzzerRecord& fuzzer : summary.log.fuzzers)
    json["targets"].push_back(FuzzerJson(fuzzer));
  for (const FindingSummary& finding : summary.findings)
    json[finding.status == FindingStatus::kFixed ? "fixed" : "findings"].push_back(
        FindingJson(finding));
  return json;
}

Json AimJson(const AimResult& aim) {
  const auto by_file = [](const std::set<ChangedLine>& lines) {
    Json json = Json::object();
    for (const auto& [path, number] : lines) json[path].push_back(number);
    return json;
  };
  return {{"operators", aim.operators},
          {"since", aim.since.empty() ? Json() : Json(aim.since)},
          {"lines_run", by_file(aim.lines_run)},
          {"lines_never_run", by_file(aim.lines_never_run)},
          {"files_without_code", aim.files_without_code},
          {"not_watched", aim.not_watched.empty() ? Json() : Json(aim.not_watched)}};
}

absl::Status CheckOperators(std::span<const std::string> ops) {
  const std::set<std::string> drawable =
      ops.empty() ? std::set<std::string>() : DrawableOperators();
  for (const std::string& op : ops) {
    if (drawable.contains(op)) continue;
    const auto similar = std::ranges::find_if(drawable, [&](const std::string& name) {
      return absl::EqualsIgnoreCase(name, op) || absl::EndsWithIgnoreCase(name, "." + op);
    });
    return Invalid("--op is '", op, "', which the fuzzers cannot draw; ",
                   similar != drawable.end() ? "did you mean " + *similar + "?"
                                             : "expected an operator with a generator");
  }
  return absl::OkStatus();
}

}  // namespace

Json FindingJson(const FindingSummary& finding) {
  const FindingRecord& record = finding.record;
  Json json = HistoryJson(finding);
  json.update({{"case", finding.input.string()},
               {"ticket", finding.ticket ? Json(*finding.ticket) : Json()},
               {"target", record.target},
               {"sanitizer", record.sanitizer},
               {"isa", record.isa},
               {"runs", record.runs},
               {"failures", record.failures},
               {"minimal", record.minimal},
               {"kernels", record.kernels},
               {"not_replayed", finding.not_replayed ? Json(*finding.not_replayed) : Json()},
               {"replay", finding.replay},
               {"report", finding.report.string()}});
  return json;
}

void CampaignFlags::Declare(Flags& flags) {
  flags.Choices("TARGET", options_.targets, kAllFuzzTargets,
                "The targets to run; by default all but c_api and python");
  flags.Time("--time", options_.time, "How long to fuzz, such as 90s or 20m. Ctrl-C ends it early");
  flags.Integer("--jobs", jobs_, 1, kMaxThreads, "How many fuzzer processes run at a time");
  flags.Text("--dir", folder_, "Where the corpus and the findings are kept");
  flags.Integer("--seed", seed_, 0, std::numeric_limits<int32_t>::max(),
                "The first process's random seed; 0 picks one");
  flags.Choice("--sanitizer", sanitizer_,
               std::array<std::string_view, 4>{"asan", "tsan", "both", kFastBuild},
               "The build to fuzz; by default asan, and tsan and fast if they are built");
  flags.Choice("--device", device_, std::array<std::string_view, 2>{"simgpu", "cuda"},
               "With cuda, half of the cases for a GPU run on a real one");
  flags.Repeated("--model", models_, "Seed the graph target with shrunken pieces of this model");
  shapes_.Declare(flags);
  flags.Repeated("--op", options_.operators, "Spend most of the time on this operator");
  flags.Text("--onnx-tests", options_.onnx_tests,
             "Seed an empty graph corpus with the ONNX test-data folders below this one");
  flags.Time("--case-time", options_.limits.time,
             "A case that takes longer is slow, and one that takes five times as long hangs");
  flags.Size("--case-memory", case_memory_,
             "The limit on a fuzzer's resident memory; 4G by default");
  flags.Time("--minimize-time", options_.time_to_minimize,
             "The time limit for minimizing each finding");
  flags.Switch("--expect-corpus", options_.expects_corpus, "Fail if the folder has no corpus yet");
  flags.Text("--known-bugs", known_bugs_, "The list of known bugs; by default the checkout's");
}

absl::Status CampaignFlags::Prepare(const std::string& since) {
  if (case_memory_ < kLeastCaseMemory)
    return Invalid("--case-memory is ", case_memory_, " bytes; a sanitizer needs at least 256M");
  ABSL_RETURN_IF_ERROR(CheckOperators(options_.operators));
  ABSL_ASSIGN_OR_RETURN(known_, KnownBugs::LoadOrDefault(known_bugs_));
  if (!since.empty()) {
    ABSL_ASSIGN_OR_RETURN(options_.change, ReadSourceChange(Repository(ProjectFolder()), since));
  }
  lacks_tsan_ = sanitizer_.empty() && !Build{"tsan"}.Invoke("fuzz_graph").ok();
  const bool adds_fast =
      sanitizer_.empty() && Build{std::string(kFastBuild)}.Invoke("fuzz_graph").ok();
  if (sanitizer_.empty()) sanitizer_ = lacks_tsan_ ? "asan" : "both";
  options_.sanitizers = {sanitizer_};
  if (sanitizer_ == "both") options_.sanitizers.assign(kSanitizers.begin(), kSanitizers.end());
  if (adds_fast) options_.sanitizers.emplace_back(kFastBuild);
  options_.uses_cuda = device_ == "cuda";
  options_.jobs = static_cast<int>(jobs_);
  options_.folder = folder_;
  options_.seed = static_cast<uint32_t>(seed_);
  ABSL_ASSIGN_OR_RETURN(const std::vector<ShapeRequest> requests, shapes_.Requests());
  ABSL_ASSIGN_OR_RETURN(ModelSeeds seeds, SeedsFromModels(models_, requests));
  options_.graph_seeds = std::move(seeds.cases);
  options_.limits.resident_bytes = static_cast<int64_t>(std::min(case_memory_, uint64_t{1} << 50));
  models_json_ = std::move(seeds.json);
  return absl::OkStatus();
}

std::filesystem::path CampaignFlags::KnownBugsFile() const {
  if (!known_bugs_.empty()) return known_bugs_;
  return known_.empty() ? "" : OwnRepro() / "known_bugs.toml";
}

absl::StatusOr<CampaignOutcome> CampaignFlags::Run() const {
  ABSL_ASSIGN_OR_RETURN(CampaignResult result, RunWithProgress());
  ABSL_ASSIGN_OR_RETURN(const CampaignFolder folder, CampaignFolder::Open(folder_));
  CampaignOutcome outcome{.aim = result.aim};
  outcome.summary = SummarizeRun(folder, std::move(result), known_);
  outcome.summary.lacks_tsan = lacks_tsan_;
  Report& report = outcome.report;
  report.json = RunSummaryJson(outcome.summary);
  report.json["models"] = models_json_;
  if (outcome.aim) {
    report.json["aim"] = AimJson(*outcome.aim);
    for (const std::string& line : outcome.aim->Describe(kPlacesInASummary))
      absl::StrAppend(&report.text, "\n", line);
  }
  report.text += FormatRunSummary(outcome.summary);
  report.exit = ExitOfRun(outcome.summary.findings, outcome.summary.log.problems);
  return outcome;
}

absl::StatusOr<CampaignResult> CampaignFlags::RunWithProgress() const {
  CatchStopSignals();
  Progress progress(std::clamp(options_.time / 4, absl::Seconds(10), absl::Minutes(10)));
  std::set<std::string> announced;
  return RunCampaign(options_, [&](const CampaignProgress& now) {
    for (const auto& [record, status] : now.findings) {
      if (status != FindingStatus::kOpen && announced.insert(record.id).second)
        progress.Note(absl::StrCat(Name(status), " ", record.id, ": ", record.signature));
    }
    progress.Show(absl::FDivDuration(now.elapsed, options_.time), ProgressLine(now, options_.time));
    return !Interrupted();
  });
}

Exit ExitOfRun(std::span<const FindingSummary> findings, std::span<const std::string> problems) {
  if (std::ranges::any_of(findings, &FindingSummary::is_failure)) return Exit::kFinding;
  return problems.empty() ? Exit::kClean : Exit::kBrokenHarness;
}

}  // namespace temper
