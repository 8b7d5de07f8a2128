#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

#include "fuzz/report/drawings.h"

namespace temper {
namespace {

constexpr int kPlotWidth = 420;
constexpr int kPlotHeight = 170;

// One sample of a fuzzer, on the charts' time axis.
struct ChartSample {
  double time;
  int64_t executions;  // Since the previous sample of the same run.
  int64_t edges;
  int period;  // Runs that overlap in time share this number.
};

using Line = std::vector<std::pair<double, int64_t>>;

std::map<std::string, std::vector<ChartSample>> SamplesByFuzzer(std::span<const RunLog> logs) {
  std::map<std::string, std::vector<ChartSample>> fuzzers;
  double idle = 0;
  double busy_until = 0;
  int period = 0;
  for (const RunLog& log : logs) {
    if (log.fuzzers.empty()) continue;
    if (log.started > busy_until) {
      idle += log.started - busy_until;
      ++period;
    }
    busy_until = std::max(busy_until, log.ended);
    for (const FuzzerRecord& fuzzer : log.fuzzers) {
      for (int64_t before = 0; const Sample& sample : fuzzer.samples)
        fuzzers[fuzzer.name()].push_back(
            {sample.time - idle, sample.executions - std::exchange(before, sample.executions),
             sample.edges, period});
    }
  }
  for (auto& [name, progress] : fuzzers) std::ranges::stable_sort(progress, {}, &ChartSample::time);
  return fuzzers;
}

nlohmann::json Chart(std::string_view title, const std::map<std::string, Line>& lines) {
  double seconds = 1;
  int64_t most = 1;
  for (const auto& [name, line] : lines) {
    for (const auto& [time, value] : line) {
      seconds = std::max(seconds, time);
      most = std::max(most, value);
    }
  }
  nlohmann::json chart = {{"title", title},
                          {"width", kPlotWidth},
                          {"height", kPlotHeight},
                          {"most", most},
                          {"duration", absl::FormatDuration(absl::Seconds(std::round(seconds)))},
                          {"lines", nlohmann::json::array()}};
  for (const auto& [name, line] : lines) {
    std::map<int, int64_t> columns;  // At most one point for each column of pixels.
    for (const auto& [time, value] : line)
      columns[static_cast<int>(time / seconds * kPlotWidth)] =
          kPlotHeight - value * kPlotHeight / most;
    std::string points;
    for (const auto& [x, y] : columns) absl::StrAppend(&points, x, ",", y, " ");
    chart["lines"].push_back({{"name", name}, {"points", points}});
  }
  return chart;
}

}  // namespace

nlohmann::json DrawCharts(std::span<const RunLog> logs) {
  std::map<std::string, Line> edges;
  std::map<std::string, Line> executions;
  for (const auto& [name, samples] : SamplesByFuzzer(logs)) {
    ChartSample total = {};
    edges[name] = {};
    for (const ChartSample& sample : samples) {
      total.executions += sample.executions;
      executions[name].emplace_back(sample.time, total.executions);
      if (sample.edges == 0) continue;  // The fuzzer has not had a turn yet.
      total.edges = std::exchange(total.period, sample.period) == sample.period
                        ? std::max(total.edges, sample.edges)
                        : sample.edges;
      edges[name].emplace_back(sample.time, total.edges);
    }
  }
  return nlohmann::json::array({Chart("Edges covered", edges), Chart("Executions", executions)});
}

}  // namespace temper
