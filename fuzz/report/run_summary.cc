#include "fuzz/report/run_summary.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include "fuzz/campaign/targets.h"
#include "repro/launch/builds.h"
#include "sanitizers/reports/finding.h"

namespace temper {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kMaxTableRows = 10;
constexpr size_t kMaxSkipReasons = 3;
constexpr size_t kMaxDetailLines = 4;
constexpr size_t kMaxDetailWidth = 300;

std::string Counted(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

int64_t Sum(const Counters& counters) {
  int64_t sum = 0;
  for (const auto& [name, count] : counters) sum += count;
  return sum;
}

// One row for each target, with a pair of columns for each sanitizer that ran. In a long table, the
// targets that read bytes share a row, which has their sums.
void AddFuzzerTable(std::span<const FuzzerRecord> fuzzers, Lines& lines) {
  std::set<std::string> sanitizers;
  std::set<std::string_view> targets;
  for (const FuzzerRecord& fuzzer : fuzzers) {
    sanitizers.insert(fuzzer.sanitizer);
    targets.insert(fuzzer.target);
  }
  const auto row_of = [&](std::string_view target) -> std::string_view {
    const bool reads_bytes = std::ranges::count(kFuzzTargets, target) > 0 && !RunsCases(target);
    return reads_bytes && targets.size() > kMaxTableRows ? "readers" : target;
  };
  struct Cell {
    int64_t executions = 0;
    int64_t edges = 0;
  };
  std::map<std::string_view, std::map<std::string, Cell>> rows;
  for (const FuzzerRecord& fuzzer : fuzzers) {
    Cell& cell = rows[row_of(fuzzer.target)][fuzzer.sanitizer];
    cell.executions += fuzzer.executions;
    cell.edges += fuzzer.edges;
  }
  std::string& heading = lines.emplace_back(absl::StrFormat("  %-11s", "target"));
  for (const std::string& sanitizer : sanitizers)
    absl::StrAppendFormat(&heading, " %14s %7s", sanitizer + " inputs", "edges");
  for (const std::string_view target : kAllFuzzTargets) {
    const auto cells = rows.extract(row_of(target));
    if (cells.empty()) continue;
    std::string& row = lines.emplace_back(absl::StrFormat("  %-11s", cells.key()));
    for (const std::string& sanitizer : sanitizers) {
      if (const auto cell = cells.mapped().find(sanitizer); cell != cells.mapped().end()) {
        absl::StrAppendFormat(&row, " %14d %7d", cell->second.executions, cell->second.edges);
      } else {
        absl::StrAppendFormat(&row, " %14s %7s", "-", "-");
      }
    }
  }
}

void AddWhatRan(const RunSummary& summary, const Counters& counters, Lines& lines) {
  int64_t executions = 0;
  for (const FuzzerRecord& fuzzer : summary.log.fuzzers) executions += fuzzer.executions;
  lines.push_back(absl::StrFormat("Ran %s in %.0f s:", Counted(executions, "input"),
                                  absl::ToDoubleSeconds(summary.elapsed)));
  AddFuzzerTable(summary.log.fuzzers, lines);
  Lines checked;
  if (const int64_t graphs = CountOf(counters, kGraphsCounter); graphs > 0)
    checked.push_back(Counted(graphs, "graph") + " against the reference kernels");
  if (const int64_t schedules = CountOf(counters, kSchedulesCounter); schedules > 0)
    checked.push_back(Counted(schedules, "distinct thread schedule"));
  if (!checked.empty()) lines.push_back("Checked " + absl::StrJoin(checked, ", and ") + ".");
  if (const Counters custom = CountersUnder(kCustomPrefix, counters); !custom.empty()) {
    const int64_t idle = std::ranges::count(custom, 0, &Counters::value_type::second);
    lines.push_back(absl::StrCat("Checked ", std::ssize(custom) - idle,
                                 " of your kernels. Launches: ", Sum(custom), "."));
  }
}

// The total, and then the `max_reasons` most frequent reasons.
Lines SkipLines(const Counters& counters, size_t max_reasons) {
  const Counters skips = CountersUnder(kSkippedPrefix, counters);
  if (skips.empty()) return {};
  std::multimap<int64_t, std::string_view, std::greater<>> by_count;
  for (const auto& [reason, count] : skips) by_count.emplace(count, reason);
  Lines lines = {absl::StrCat("Skipped ", Counted(Sum(skips), "check"), " for ",
                              Counted(std::ssize(skips), "reason"),
                              skips.size() > max_reasons ? ", most often:" : ":")};
  for (const auto& [count, reason] : by_count) {
    if (lines.size() > max_reasons) break;
    lines.push_back(absl::StrFormat("%9d  %s", count, reason));
  }
  return lines;
}

// Adds one line however many `items` there are, and none if there are none.
void AddFirstOf(std::string_view heading, const Lines& items, Lines& lines) {
  if (items.empty()) return;
  lines.push_back(absl::StrCat(heading, ": ", items[0]));
  if (items.size() > 1) absl::StrAppend(&lines.back(), ", and ", items.size() - 1, " more");
}

// Events that do not make a run fail.
void AddNotices(const RunSummary& summary, const Counters& counters, Lines& lines) {
  if (const int64_t kills = CountOf(counters, kKillsCounter); kills > 0)
    lines.push_back(absl::StrCat("Fuzzer processes ended by a signal from outside: ", kills));
  Lines slow;
  for (const std::string& name : summary.log.slow_inputs)
    slow.push_back(summary.folder / "slow" / name);
  AddFirstOf("Slow, but not hung", slow, lines);
  AddFirstOf("Damaged, and set aside", summary.damaged, lines);
  Lines fixed;
  for (const FindingSummary& finding : summary.findings) {
    if (finding.status == FindingStatus::kFixed)
      fixed.push_back(absl::StrCat(finding.record.id, " ", finding.record.signature));
  }
  AddFirstOf("Fixed", fixed, lines);
}

// The first lines of a finding's details, which give its cause. The line that names the node, its
// kernel and its shapes comes first, even if a sanitizer printed a long stack trace before it.
Lines FirstDetailLines(const std::string& details) {
  const Lines all = absl::StrSplit(details, '\n', absl::SkipWhitespace());
  Lines first;
  for (const std::string& line : all) {
    // After an oracle's report, the sanitizer or libFuzzer reports the abort that followed it.
    const bool starts_abort_report = line.starts_with("==") || line.ends_with(":DEADLYSIGNAL");
    if (first.size() == kMaxDetailLines || (starts_abort_report && !first.empty())) break;
    first.push_back(line);
  }
  const auto node = std::ranges::find_if(
      all, [](const std::string& line) { return !Finding{"", line}.NamedNode().empty(); });
  if (node != all.end() && std::ranges::count(first, *node) == 0)
    first.insert(first.begin(), *node);
  for (std::string& line : first) {
    if (line.size() > kMaxDetailWidth) line.replace(kMaxDetailWidth, std::string::npos, "...");
  }
  return first;
}

void AddFinding(const FindingSummary& finding, Lines& lines) {
  const FindingRecord& record = finding.record;
  std::string status(Name(finding.status));
  status[0] = absl::ascii_toupper(status[0]);
  lines.push_back(absl::StrCat(status, " finding ", record.id, ": ", record.signature,
                               finding.ticket ? " (known: " + *finding.ticket + ")" : ""));
  for (const std::string& line : FirstDetailLines(finding.details)) lines.push_back("    " + line);
  lines.push_back(absl::StrCat(
      record.is_case() ? "  Case:   " : "  Input:  ", finding.input.string(), " (fails ",
      record.failures, " of ", Counted(record.runs, "replay"), " under ", record.sanitizer, ")"));
  lines.push_back("  Replay: " + finding.replay);
  if (finding.not_replayed)
    lines.push_back("  This run cannot tell whether it is fixed: " + *finding.not_replayed);
  lines.emplace_back();
}

void AddFindings(const RunSummary& summary, Lines& lines) {
  int64_t unfixed = 0;
  for (const FindingSummary& finding : summary.findings) {
    if (finding.status == FindingStatus::kFixed) continue;
    AddFinding(finding, lines);
    ++unfixed;
  }
  for (const std::string& problem : summary.log.problems)
    lines.push_back("The run proves nothing: " + problem);
  if (unfixed > 0) {
    lines.push_back(Counted(unfixed, "finding") + ". Next:");
  } else {
    lines.emplace_back(summary.log.problems.empty() ? "No findings. Next:" : "Next:");
  }
}

// Each line can be pasted into a shell, together with its comment.
void AddNextCommands(const RunSummary& summary, Lines& lines) {
  const auto command = [&](std::string_view arguments) {
    return absl::StrCat(ShellWord(OwnCommand()), " ", arguments, " --dir ",
                        ShellWord(summary.folder.string()));
  };
  std::vector<std::pair<std::string, std::string_view>> commands = {
      {command("report"), "write a page with the details and operator tables"}};
  const auto failure = std::ranges::find_if(summary.findings, [](const FindingSummary& finding) {
    return finding.is_failure() && finding.record.failures > 0;
  });
  if (failure != summary.findings.end()) {
    commands.emplace_back(command("promote " + failure->record.id), "keep it as a regression test");
  } else {
    const bool was_short = summary.elapsed < absl::Minutes(20);
    commands.emplace_back(command(was_short ? "fuzz --time 20m" : "fuzz --time 10h"),
                          "go on from this corpus");
  }
  if (summary.lacks_tsan) commands.emplace_back("make harness", "add TSan, which finds data races");
  int width = 0;
  for (const auto& [text, purpose] : commands) width = std::max<int>(width, std::ssize(text));
  for (const auto& [text, purpose] : commands)
    lines.push_back(absl::StrFormat("  %-*s  # %s", width, text, purpose));
}

}  // namespace

RunSummary SummarizeRun(const CampaignFolder& folder, CampaignResult result,
                        const KnownBugs& known) {
  RunSummary summary{.folder = folder.root(),
                     .elapsed = result.elapsed,
                     .log = std::move(result.log),
                     .damaged = folder.ListDamaged()};
  if (result.findings.empty()) return summary;
  std::vector<RunLog> logs = folder.LoadRuns().value_or(std::vector<RunLog>());
  std::erase_if(logs, [&](const RunLog& log) { return log.id == summary.log.id; });
  logs.push_back(summary.log);
  for (const FindingState& state : result.findings)
    summary.findings.push_back(SummarizeFinding(folder, state, logs, known));
  return summary;
}

std::string FormatRunSummary(const RunSummary& summary) {
  const Counters counters = TotalCounters(summary.log.fuzzers);
  Lines lines = {""};
  AddWhatRan(summary, counters, lines);
  Lines ending;
  AddNotices(summary, counters, ending);
  ending.emplace_back();
  AddFindings(summary, ending);
  AddNextCommands(summary, ending);
  // The reasons for skipped checks get the lines that are left over. If there is none, the first
  // reason shares the line of the total.
  const int64_t spare = kMaxCleanSummaryLines - std::ssize(lines) - std::ssize(ending) - 1;
  Lines skips = SkipLines(counters, std::clamp<int64_t>(spare, 1, kMaxSkipReasons));
  if (spare < 1 && skips.size() == 2)
    skips = {absl::StrCat(skips[0], " ", absl::StripLeadingAsciiWhitespace(skips[1]))};
  lines.insert(lines.end(), skips.begin(), skips.end());
  lines.insert(lines.end(), ending.begin(), ending.end());
  return absl::StrJoin(lines, "\n") + "\n";
}

}  // namespace temper
