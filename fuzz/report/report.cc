#include "fuzz/report/report.h"

#include <algorithm>
#include <inja/inja.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "fuzz/campaign/damage.h"
#include "fuzz/campaign/health.h"
#include "fuzz/campaign/replay_needs.h"
#include "fuzz/campaign/targets.h"
#include "fuzz/report/drawings.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

using nlohmann::json;

constexpr std::string_view kPageTemplate =
#include "page.html.inc"
    ;
constexpr std::string_view kJunitTemplate =
#include "junit.xml.inc"
    ;

constexpr size_t kMaxShownBytes = 12 << 10;
constexpr size_t kMaxShownLine = 240;

// The start of a text, with the longest lines cut: a stack has some of a thousand characters.
std::string Excerpt(std::string_view text) {
  std::string shown;
  for (const std::string_view line :
       absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n')) {
    if (shown.size() > kMaxShownBytes) return shown + "...";
    absl::StrAppend(&shown, line.substr(0, kMaxShownLine),
                    line.size() > kMaxShownLine ? "...\n" : "\n");
  }
  return shown;
}

// XML has no way to hold control characters, escaped or not.
std::string Render(std::string_view source, const json& data) {
  inja::Environment environment;
  environment.set_html_autoescape(true);
  environment.set_trim_blocks(true);
  std::string text =
      absl::StrReplaceAll(environment.render(source, data), {{"\uFFFE", " "}, {"\uFFFF", " "}});
  std::ranges::replace_if(
      text, [](char c) { return absl::ascii_iscntrl(c) && c != '\n' && c != '\t'; }, ' ');
  return text;
}

// Why the latest run that looked at the finding could not tell whether it is fixed, or "".
std::string ObstacleTo(const FindingRecord& record, std::span<const RunLog> logs) {
  std::string obstacle;
  for (const RunLog& log : logs) {
    if (log.not_replayed.contains(record.id)) obstacle = log.not_replayed.at(record.id);
    if (log.findings.contains(record.id)) obstacle.clear();
  }
  return obstacle;
}

json FindingData(const CampaignFolder& folder, const FindingRecord& record,
                 const Sighting& sighting, const KnownBugs& known) {
  const std::string report = ReadFile(folder.ReportOf(record)).value_or("");
  const Finding finding{
      record.signature,
      std::string(absl::StripAsciiWhitespace(absl::StripPrefix(report, record.signature)))};
  const KnownBug* const excuse = known.Excuse(record.where());
  json data = {{"id", record.id},
               {"signature", record.signature},
               {"status", Name(sighting.status)},
               {"ticket", excuse != nullptr ? excuse->ticket : ""},
               {"target", record.target},
               {"sanitizer", record.sanitizer},
               {"isa", record.isa},
               {"runs", record.runs},
               {"failures", record.failures},
               {"minimal", record.minimal},
               {"kernels", absl::StrJoin(record.kernels, ", ")},
               {"hits", sighting.hits},
               {"report", Excerpt(finding.details)},
               {"replay", CommandToReplay(folder, record)},
               {"case", ""},
               {"graphs", json::array()},
               {"timeline", DrawTimeline(ReadFile(folder.TraceOf(record)).value_or(""))}};
  if (!record.is_case()) return data;
  const std::string text = ReadFile(folder.InputOf(record), kMaxCaseBytes).value_or("");
  data["case"] = Excerpt(text);
  for (const auto& [name, source] : ParseCase(text).value_or(Case()).graphs) {
    if (json drawing = DrawGraph(source, finding.GuiltyNode()); !drawing.is_null())
      data["graphs"].push_back(std::move(drawing));
  }
  return data;
}

std::vector<LaneRecord> TotalLanes(std::span<const RunLog> logs) {
  std::map<std::string, LaneRecord> totals;
  for (const RunLog& log : logs) {
    for (const LaneRecord& lane : log.lanes) {
      LaneRecord& total =
          totals.try_emplace(lane.name(), LaneRecord{lane.target, lane.sanitizer}).first->second;
      total.executions += lane.executions;
      total.seconds += lane.seconds;
      total.edges = std::max(total.edges, lane.edges);
      for (const auto& [isa, seconds] : lane.seconds_by_isa) total.seconds_by_isa[isa] += seconds;
      for (const auto& [name, count] : lane.counters) total.counters[name] += count;
    }
  }
  std::vector<LaneRecord> lanes;
  lanes.reserve(totals.size());
  for (auto& [name, lane] : totals) lanes.push_back(std::move(lane));
  return lanes;
}

// A row per operator and kernel, even one that never ran, and a column per type.
json KernelTable(std::span<const LaneRecord> lanes) {
  Counters counters = TotalCounters(lanes);
  json table = {{"types", json::array()}, {"rows", json::array()}};
  for (const DType dtype : kAllDTypes) table["types"].push_back(Name(dtype));
  for (const auto& [name, total] : Counters(counters)) {
    std::string_view kernel = name;
    if (!absl::ConsumePrefix(&kernel, kLaunchesPrefix)) continue;
    const std::pair<std::string, std::string> parts = absl::StrSplit(kernel, '/');
    json row = {{"op", parts.first}, {"kernel", parts.second}, {"total", total}};
    for (const DType dtype : kAllDTypes)
      row["counts"].push_back(counters[absl::StrCat(kTypedPrefix, kernel, "/", Name(dtype))]);
    table["rows"].push_back(std::move(row));
  }
  return table;
}

// Those of the latest run, and of the shards that ran beside it.
std::set<std::string> CurrentProblems(const CampaignFolder& folder, std::span<const RunLog> logs) {
  std::set<std::string> problems;
  for (double busy_until = 0; const RunLog& log : logs) {
    if (log.lanes.empty()) continue;
    if (log.started > busy_until) problems.clear();
    busy_until = std::max(busy_until, log.ended);
    problems.insert(log.problems.begin(), log.problems.end());
  }
  if (!CampaignFolder::List(folder.Inbox()).empty())
    problems.emplace("failing inputs still wait in inbox/");
  for (const auto& input :
       folder.ListInputsWithoutRecord().value_or(std::vector<std::filesystem::path>()))
    problems.insert(DescribeMissingRecord(input));
  return problems;
}

// By lane: what the latest run that had it executed, together with the shards beside that run.
Counters LatestExecutions(std::span<const RunLog> logs) {
  Counters executions;
  std::map<std::string, double> busy_until;
  for (const RunLog& log : logs) {
    for (const LaneRecord& lane : log.lanes) {
      double& until = busy_until[lane.name()];
      if (log.started > until) executions[lane.name()] = 0;
      until = std::max(until, log.ended);
      executions[lane.name()] += lane.executions;
    }
  }
  return executions;
}

void AddRuns(const CampaignFolder& folder, std::span<const RunLog> logs, json& data) {
  const std::vector<LaneRecord> lanes = TotalLanes(logs);
  data.update({{"runs", logs.size()},
               {"libraries", logs.empty() ? "" : logs.back().libraries},
               {"charts", DrawCharts(logs)},
               {"kernels", KernelTable(lanes)},
               {"problems", CurrentProblems(folder, logs)},
               {"slow", CampaignFolder::List(folder.Slow())},
               {"damaged", CampaignFolder::List(folder.Damaged())},
               {"lanes", json::array()}});
  Counters latest_executions = LatestExecutions(logs);
  data["idle_lanes"] = std::ranges::count(latest_executions, 0, &Counters::value_type::second);
  for (const LaneRecord& lane : lanes) {
    std::vector<std::string> sets;
    sets.reserve(lane.seconds_by_isa.size());
    for (const auto& [isa, seconds] : lane.seconds_by_isa) sets.push_back(isa);
    data["lanes"].push_back({{"name", lane.name()},
                             {"executions", lane.executions},
                             {"idle", latest_executions[lane.name()] == 0},
                             {"seconds", std::llround(lane.seconds)},
                             {"edges", lane.edges},
                             {"isas", absl::StrJoin(sets, ", ")},
                             {"corpus", CampaignFolder::List(folder.Corpus(lane.target)).size()}});
  }
}

std::string ShellWord(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-./", c);
  };
  return std::ranges::all_of(word, is_plain)
             ? word
             : absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

bool IsBlankOrHas(const std::filesystem::path& file, std::string_view mark) {
  const absl::StatusOr<std::string> text = ReadFile(file);
  return text.ok() && (IsBlank(*text) || absl::StrContains(*text, mark));
}

}  // namespace

bool IsCampaignPage(const std::filesystem::path& file) {
  return IsBlankOrHas(file, "<title>Temper campaign</title>");
}

bool IsCampaignJunit(const std::filesystem::path& file) {
  return IsBlankOrHas(file, R"(<testsuites name="temper fuzz">)");
}

std::string CommandToReplay(const CampaignFolder& folder, const FindingRecord& record) {
  std::filesystem::path builds = OwnBuilds();
  std::string command = OwnCommand();
  if (!MissingKernels(record.kernels).empty()) {
    builds = record.builds.empty() ? "build/harness" : record.builds;
    command = builds / "temper";
  }
  const std::string program =
      record.is_case() ? ShellWord(command) + " replay"
                       : ShellWord(builds / record.sanitizer / "bin" / ("fuzz_" + record.target));
  return absl::StrCat(program, " ", ShellWord(folder.InputOf(record)));
}

absl::StatusOr<CampaignPages> RenderReport(const CampaignFolder& folder, const KnownBugs& known) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<RunLog> logs, folder.LoadRuns());
  ABSL_ASSIGN_OR_RETURN(std::vector<FindingRecord> records, folder.LoadFindings());
  AddKernelsFromLogs(logs, records);
  for (const std::string& name : CampaignFolder::List(folder.Inbox()))
    ABSL_RETURN_IF_ERROR(folder.LoadWaiting(folder.Inbox() / name).status());
  std::map<std::string, Sighting> latest = LatestSightings(logs);
  std::ranges::sort(records, {}, [&](const FindingRecord& record) {
    return std::tie(latest[record.id].status, record.signature);
  });
  CampaignPages pages{.runs = std::ssize(logs),
                      .skipped = CountersUnder(kSkippedPrefix, TotalCounters(TotalLanes(logs)))};
  json data = {{"findings", json::array()}, {"skipped", json::array()}};
  for (const auto& [reason, count] : pages.skipped)
    data["skipped"].push_back({{"reason", reason}, {"count", count}});
  int64_t failing = 0;
  int64_t excused = 0;
  for (const FindingRecord& record : records) {
    const Sighting& sighting = latest[record.id];
    ++pages.findings[static_cast<size_t>(sighting.status)];
    if (sighting.status != FindingStatus::kFixed)
      ++(known.Excuse(record.where()) != nullptr ? excused : failing);
    data["findings"].push_back(FindingData(folder, record, sighting, known));
    data["findings"].back()["obstacle"] = ObstacleTo(record, logs);
  }
  data.update({{"failing", failing}, {"excused", excused}});
  for (size_t status = 0; status < pages.findings.size(); ++status)
    data["counts"].push_back(
        {{"status", kFindingStatusNames[status]}, {"count", pages.findings[status]}});
  AddRuns(folder, logs, data);
  // Names and reports need not be UTF-8.
  data = json::parse(data.dump(-1, ' ', false, json::error_handler_t::replace));
  pages.html = Render(kPageTemplate, data);
  pages.junit = Render(kJunitTemplate, data);
  return pages;
}

}  // namespace temper
