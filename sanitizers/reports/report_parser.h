#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sanitizers/reports/finding.h"
#include "sanitizers/reports/signature.h"

namespace temper {

struct LoggedFinding {
  Finding finding;
  int64_t line = 0;  // The line at which the report begins, from 1.
};

// Picks reports out of a log: Temper's findings, failed checks and assertions, and the reports of
// the sanitizers and libFuzzer. Unrelated lines may stand between a report's lines, and so may
// other reports if their lines have another LogLine::channel. If the log lacks a report's header,
// its summary line still counts as a report.
class ReportParser {
 public:
  // Whether the text begins or ends a report, or is a frame of a stack.
  static bool IsPartOfAReport(std::string_view text);

  void AddLine(std::string_view raw) { AddLine(raw, line_ + 1); }
  // For a log in which one line, such as a JSON record, holds several lines of text. `number` is
  // the position of that record in the log.
  void AddLine(std::string_view raw, int64_t number);
  // Returns the reports in the order in which they begin.
  std::vector<LoggedFinding> Finish();

 private:
  // A report whose last line has not been seen yet.
  struct OpenReport {
    ReportParts parts;
    LoggedFinding logged;
    bool awaits_abort = false;  // The stack will follow in a sanitizer's report of the abort.
    int64_t first_line = 0;     // The value of `line_` when the report began.
    std::string heading;        // The heading for the next stack.
  };

  // A line outside any report. It is kept in case a summary line follows whose header is missing.
  struct UnassignedLine {
    std::string channel;
    std::string text;
    int64_t number = 0;
  };

  // Begins a report from the unassigned lines of `channel`, starting at their first stack frame.
  void BeginWithoutHeader(const std::string& channel, const std::string& kind);
  void Begin(const std::string& channel, ReportParts parts, bool awaits_abort);
  static void Continue(OpenReport& report, std::string_view text);
  void Close(const std::string& channel);

  int64_t line_ = 0;                        // How many lines have been added.
  int64_t number_ = 0;                      // The position of the last line in the log.
  std::map<std::string, OpenReport> open_;  // By channel.
  std::vector<LoggedFinding> closed_;
  std::multiset<std::string> awaiting_summary_;  // The kinds of the reports that have begun.
  std::deque<UnassignedLine> unassigned_;
};

// Returns the first report in one process's output, with the rest of the log as its details.
std::optional<Finding> FindInLog(std::string_view log);

}  // namespace temper
