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
  int64_t line = 0;  // Where it begins, from 1.
};

// Picks reports out of a log: our own findings, failed checks and assertions, and those of the
// sanitizers and libFuzzer. Other lines may stand between a report's, and so may other reports if
// their lines carry different tags. A summary line counts as a report if the log lacks its header.
class ReportParser {
 public:
  // Whether the text begins or ends a report, or is a frame of a stack.
  static bool IsPartOfAReport(std::string_view text);

  void AddLine(std::string_view raw) { AddLine(raw, line_ + 1); }
  // For a log in which one line, such as a JSON record, can hold several. `number` is that line's.
  void AddLine(std::string_view raw, int64_t number);
  // In the order in which they begin.
  std::vector<LoggedFinding> Finish();

 private:
  struct Open {
    ReportParts parts;
    LoggedFinding logged;
    bool awaits_abort = false;  // The stack comes with a sanitizer's report of the signal.
    int64_t first_line = 0;     // As `line_` counts.
    std::string heading;
  };

  // A line that belongs to no report so far.
  struct Stray {
    std::string channel;
    std::string text;
    int64_t number = 0;
  };

  // Gives the report the stray lines from the first frame on.
  void BeginWithoutHeader(const std::string& channel, const std::string& kind);
  void Begin(const std::string& channel, ReportParts parts, bool awaits_abort);
  static void Continue(Open& report, std::string_view text);
  void Close(const std::string& channel);

  int64_t line_ = 0;                  // How many lines have been added.
  int64_t number_ = 0;                // The last one's number in the log.
  std::map<std::string, Open> open_;  // By channel.
  std::vector<LoggedFinding> closed_;
  std::multiset<std::string> awaiting_summary_;  // The kinds of the reports that have begun.
  std::deque<Stray> strays_;
};

// The first report in one process's output. The details are the log from there on.
std::optional<Finding> FindInLog(std::string_view log);

}  // namespace temper
