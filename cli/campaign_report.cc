#include "cli/campaign_report.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "repro/builds.h"

namespace temper {
namespace {

// What the graph target checked, and how often each kernel ran.
void AddGraphStatistics(const TargetProgress& target, Json& json, std::string& text) {
  Counters counters = target.counters;
  const int64_t graphs = counters["graphs_compared"];
  if (graphs == 0) return;
  const double rate = static_cast<double>(graphs) / absl::ToDoubleSeconds(target.time);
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

void AddScheduleStatistics(const TargetProgress& target, Json& json, std::string& text) {
  Counters counters = target.counters;
  const auto schedules = static_cast<double>(counters["distinct_schedules"]);
  if (schedules == 0) return;
  const double rate = schedules / absl::ToDoubleSeconds(target.time);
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

void AddFindings(const CampaignOptions& options, const CampaignProgress& progress, Report& report) {
  report.json["findings"] = Json::array();
  for (const StoredFinding& finding : progress.findings) {
    report.exit = Exit::kFinding;
    report.json["findings"].push_back({{"id", finding.id},
                                       {"signature", finding.signature},
                                       {"case", finding.input.string()},
                                       {"target", finding.target},
                                       {"report", finding.report.string()}});
    const std::string replay =
        finding.input.extension() == ".toml"
            ? "temper replay"
            : FindProgram(finding.sanitizer, "fuzz_" + finding.target).value_or("").string();
    absl::StrAppend(&report.text, "\nFinding ", finding.id, ": ", finding.signature,
                    "\n  report: ", finding.report.string(), "\n  replay: ", replay, " ",
                    finding.input.string(), "\n");
  }
  if (progress.findings.empty())
    absl::StrAppend(&report.text, "\nNo findings. The corpus is in ", options.folder.string(),
                    ".\n");
}

}  // namespace

std::string ProgressLine(const CampaignProgress& progress, absl::Duration planned) {
  std::string line = absl::StrFormat("[%d/%d s]", absl::ToInt64Seconds(progress.elapsed),
                                     absl::ToInt64Seconds(planned));
  for (const TargetProgress& target : progress.targets) {
    if (target.executions > 0)
      absl::StrAppend(&line, " ", target.target, "/", target.sanitizer, " ", target.executions,
                      ",");
  }
  return absl::StrCat(line, " findings ", progress.findings.size());
}

Report CampaignReport(const CampaignOptions& options, const CampaignProgress& progress) {
  Report report{.json = {{"targets", Json::array()}}};
  std::string table = absl::StrFormat("\n%-12s %-9s %11s %8s %7s\n", "target", "sanitizer",
                                      "executions", "seconds", "edges");
  for (const TargetProgress& target : progress.targets) {
    const double seconds = absl::ToDoubleSeconds(target.time);
    Json json = {{"target", target.target},
                 {"sanitizer", target.sanitizer},
                 {"executions", target.executions},
                 {"seconds", seconds},
                 {"edges", target.edges}};
    absl::StrAppendFormat(&table, "%-12s %-9s %11d %8.0f %7d\n", target.target, target.sanitizer,
                          target.executions, seconds, target.edges);
    AddGraphStatistics(target, json, report.text);
    AddScheduleStatistics(target, json, report.text);
    report.json["targets"].push_back(std::move(json));
  }
  report.text += table;
  AddFindings(options, progress, report);
  return report;
}

}  // namespace temper
