#include "cli/campaign_report.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "fuzz/report/report.h"
#include "repro/launch/builds.h"

namespace temper {
namespace {

// What the graph target checked, and how often each kernel ran.
void AddGraphStatistics(const LaneRecord& target, Json& json, std::string& text) {
  Counters counters = target.counters;
  const int64_t graphs = counters["graphs_compared"];
  if (graphs == 0) return;
  const double rate = static_cast<double>(graphs) / target.seconds;
  const double mean_nodes =
      static_cast<double>(counters["nodes_compared"]) / static_cast<double>(graphs);
  const int64_t median = MedianTensorElements(counters);
  json.update({{"graphs_compared", graphs},
               {"graphs_per_core_second", rate},
               {"mean_nodes", mean_nodes},
               {"median_tensor_elements", median},
               {"clean_errors", counters["clean_errors"]}});
  absl::StrAppendFormat(
      &text,
      "\n%d graphs compared with the reference: %.0f a second per core, mean %.1f nodes, median "
      "tensor %d elements\n%d deliberate mistakes got a clean error\n\nLaunches per kernel:\n",
      graphs, rate, mean_nodes, median, counters["clean_errors"]);

  std::map<std::string, std::vector<std::string>> rows;
  for (const auto& [name, count] : counters) {
    if (!name.starts_with(kLaunchesPrefix)) continue;
    const std::pair<std::string, std::string> kernel =
        absl::StrSplit(absl::StripPrefix(name, kLaunchesPrefix), '/');
    json["launches"][kernel.first][kernel.second] = count;
    rows[kernel.first].push_back(absl::StrCat(kernel.second, " ", count));
  }
  for (const auto& [op, kernels] : rows)
    absl::StrAppendFormat(&text, "  %-19s %s\n", op, absl::StrJoin(kernels, ", "));
}

void AddScheduleStatistics(const LaneRecord& target, Json& json, std::string& text) {
  Counters counters = target.counters;
  const auto schedules = static_cast<double>(counters["distinct_schedules"]);
  if (schedules == 0) return;
  const double rate = schedules / target.seconds;
  const double mean_points = static_cast<double>(counters["scheduling_points"]) / schedules;
  json.update({{"distinct_schedules", counters["distinct_schedules"]},
               {"schedules_per_core_second", rate},
               {"mean_scheduling_points", mean_points},
               {"child_processes", counters["child_processes"]}});
  absl::StrAppendFormat(&text,
                        "\n%s under %s: %.0f distinct schedules, %.0f a second per core, mean %.0f "
                        "points; %d cases in a process of their own\n",
                        target.target, target.sanitizer, schedules, rate, mean_points,
                        counters["child_processes"]);
}

void AddSkips(std::span<const LaneRecord> lanes, Report& report) {
  const Counters skips = CountersUnder(kSkippedPrefix, TotalCounters(lanes));
  report.json["skipped"] = skips;
  if (!skips.empty()) report.text += "\nChecks that were skipped:\n";
  for (const auto& [reason, count] : skips)
    absl::StrAppendFormat(&report.text, "%9d  %s\n", count, reason);
}

void AddFinding(const CampaignFolder& folder, const FindingState& state, const RunLog& log,
                const KnownBugs& known, Report& report) {
  const auto& [record, status] = state;
  const auto obstacle = log.not_replayed.find(record.id);
  const bool is_passed_over =
      obstacle != log.not_replayed.end() && !log.findings.contains(record.id);
  const KnownBug* const excuse = known.Excuse(record.where());
  const bool fixed = status == FindingStatus::kFixed;
  report.json[fixed ? "fixed" : "findings"].push_back(
      {{"id", record.id},
       {"signature", record.signature},
       {"case", folder.InputOf(record).string()},
       {"status", Name(status)},
       {"ticket", excuse != nullptr ? Json(excuse->ticket) : Json()},
       {"target", record.target},
       {"sanitizer", record.sanitizer},
       {"isa", record.isa},
       {"runs", record.runs},
       {"failures", record.failures},
       {"minimal", record.minimal},
       {"kernels", record.kernels},
       {"not_replayed", is_passed_over ? Json(obstacle->second) : Json()},
       {"replay", CommandToReplay(folder, record)},
       {"report", folder.ReportOf(record).string()}});
  absl::StrAppend(&report.text, "  ", record.id, " ", record.signature,
                  excuse != nullptr ? " (known: " + excuse->ticket + ")" : "", "\n");
  if (fixed) return;
  absl::StrAppend(&report.text, "    fails ", record.failures, " of ", record.runs,
                  " replays: ", CommandToReplay(folder, record), "\n");
  if (is_passed_over)
    absl::StrAppend(&report.text,
                    "    this run cannot tell whether it is fixed: ", obstacle->second, "\n");
  if (excuse == nullptr) report.exit = Exit::kFinding;
}

void AddFindings(const CampaignFolder& folder, const CampaignProgress& progress,
                 const KnownBugs& known, Report& report) {
  constexpr std::array kHeadings = {"New", "Regressed", "Still open", "Fixed"};
  report.json.update({{"findings", Json::array()},
                      {"fixed", Json::array()},
                      {"slow", progress.log.slow_inputs},
                      {"damaged", folder.ListDamaged()},
                      {"problems", progress.log.problems}});
  for (std::optional<FindingStatus> heading; const FindingState& state : progress.findings) {
    if (std::exchange(heading, state.status) != state.status)
      absl::StrAppend(&report.text, "\n", kHeadings[static_cast<size_t>(state.status)], ":\n");
    AddFinding(folder, state, progress.log, known, report);
  }
  for (const std::string& name : progress.log.slow_inputs)
    absl::StrAppend(&report.text, "\nSlow, but not hung: ", (folder.Slow() / name).string(), "\n");
  report.text += DamagedText(folder);
  for (const std::string& problem : progress.log.problems)
    absl::StrAppend(&report.text, "\nThe run proves nothing: ", problem, "\n");
  if (report.exit == Exit::kClean && !progress.log.problems.empty())
    report.exit = Exit::kBrokenHarness;
  if (report.exit == Exit::kClean && report.json["findings"].empty())
    absl::StrAppend(&report.text, "\nNo findings. The corpus is in ", folder.root().string(),
                    ".\n");
}

}  // namespace

std::string DamagedText(const CampaignFolder& folder) {
  const std::vector<std::string> paths = folder.ListDamaged();
  if (paths.empty()) return "";
  return absl::StrCat("\nDamaged, and set aside:\n  ", absl::StrJoin(paths, "\n  "), "\n");
}

std::string ProgressLine(const CampaignProgress& progress, absl::Duration planned) {
  int64_t executions = 0;
  for (const LaneRecord& lane : progress.log.lanes) executions += lane.executions;
  return absl::StrFormat(
      "%d/%d s, executions: %d, findings: %d", absl::ToInt64Seconds(progress.elapsed),
      absl::ToInt64Seconds(planned), executions,
      std::ssize(progress.findings) -
          std::ranges::count(progress.findings, FindingStatus::kFixed, &FindingState::status));
}

Report CampaignReport(const CampaignFolder& folder, const CampaignProgress& progress,
                      const KnownBugs& known) {
  Report report{.json = {{"targets", Json::array()}}};
  std::string table = absl::StrFormat("\n%-12s %-9s %11s %8s %7s\n", "target", "sanitizer",
                                      "executions", "seconds", "edges");
  for (const LaneRecord& target : progress.log.lanes) {
    const double seconds = target.seconds;
    Json json = {{"target", target.target},         {"sanitizer", target.sanitizer},
                 {"executions", target.executions}, {"seconds", seconds},
                 {"edges", target.edges},           {"seconds_by_isa", target.seconds_by_isa}};
    absl::StrAppendFormat(&table, "%-12s %-9s %11d %8.0f %7d\n", target.target, target.sanitizer,
                          target.executions, seconds, target.edges);
    Counters counters = target.counters;
    json["kills"] = counters[kKillsCounter];
    json["skipped"] = CountersUnder(kSkippedPrefix, counters);
    if (counters[kKillsCounter] > 0)
      absl::StrAppend(&table, "  ended by a signal from outside: ", counters[kKillsCounter],
                      " of its processes\n");
    // One table of kernels is enough.
    std::string unshown;
    AddGraphStatistics(target, json,
                       target.sanitizer == progress.log.lanes[0].sanitizer ? report.text : unshown);
    AddScheduleStatistics(target, json, report.text);
    report.json["targets"].push_back(std::move(json));
  }
  AddSkips(progress.log.lanes, report);
  report.text += table;
  AddFindings(folder, progress, known, report);
  return report;
}

}  // namespace temper
