#include "sanitizers/reports/report_parser.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "sanitizers/reports/log_line.h"

namespace temper {
namespace {

// A report whose end was cut off must not swallow the rest of a long log.
constexpr int64_t kMaxReportLines = 2000;
constexpr size_t kMaxDetailBytes = 64 << 10;
constexpr size_t kMaxUnassignedBytes = 8 << 10;
constexpr std::string_view kSummary = "SUMMARY: ";

struct Marker {
  std::string_view text;
  std::string_view kind;  // Empty if the words after the marker give the kind.
  bool aborts = false;
};

constexpr Marker kCheckMarker = {": CHECK failed: ", "check-failed", true};
constexpr std::array kMarkers = {Marker{kFindingMarker, "", true},
                                 Marker{"ERROR: AddressSanitizer: "},
                                 Marker{"ERROR: ThreadSanitizer: "},
                                 Marker{"ERROR: UndefinedBehaviorSanitizer: "},
                                 Marker{"WARNING: ThreadSanitizer: "},
                                 Marker{"ERROR: libFuzzer: "},
                                 Marker{"ERROR: LeakSanitizer: ", "memory-leak"},
                                 Marker{": runtime error: ", "undefined-behaviour"},
                                 kCheckMarker,
                                 Marker{": Assertion '", "assertion-failed", true},
                                 Marker{"terminate called", "uncaught-exception", true}};

// Returns the kind without the parts that vary: "data race (pid=7)" gives "data-race".
std::string KindIn(std::string_view words) {
  if (words.starts_with("attempting double-free")) return "double-free";
  if (words.starts_with("attempting free")) return "bad-free";
  for (const std::string_view end : {" on ", " (", " after ", " 0x", ":"})
    words = words.substr(0, words.find(end));
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(words), {{" ", "-"}});
}

ReportParts PartsIn(const Marker& marker, std::string_view words) {
  words = absl::StripAsciiWhitespace(words);
  if (marker.text == kFindingMarker) return {.stated = std::string(words)};
  return {.kind = marker.kind.empty() ? KindIn(words) : std::string(marker.kind),
          .condition = marker.text == kCheckMarker.text ? std::string(words) : ""};
}

bool IsSignal(std::string_view kind) {
  return kind == "ABRT" || kind == "SEGV" || kind == "deadly-signal";
}

// The kind that a tool's last line gives, as in "SUMMARY: ThreadSanitizer: data race a.cc:1 in F".
std::optional<std::string> KindInSummary(std::string_view text) {
  const size_t at = text.find(kSummary);
  if (at == std::string_view::npos) return std::nullopt;
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text.substr(at + kSummary.size()), absl::MaxSplits(": ", 1));
  const auto [tool, words] = parts;
  if (!tool.ends_with("Sanitizer") && tool != "libFuzzer") return std::nullopt;
  if (absl::StrContains(words, " leaked in ")) return "memory-leak";
  // In the fast build, this tool also reports fatal signals.
  constexpr std::array kFatal = {"ABRT", "BUS", "FPE", "ILL", "SEGV", "stack-overflow"};
  if (tool == "UndefinedBehaviorSanitizer" &&
      std::ranges::count(kFatal, words.substr(0, words.find(' '))) == 0)
    return "undefined-behaviour";
  std::string kind;
  for (const std::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty())) {
    if (word == "in" || word.find_first_of("/:.(") != std::string_view::npos) break;
    absl::StrAppend(&kind, kind.empty() ? "" : "-", word);
  }
  return kind.empty() ? "crash" : kind;
}

bool HasMarker(std::string_view text) {
  return KindInSummary(text) || std::ranges::any_of(kMarkers, [&](const Marker& marker) {
           return absl::StrContains(text, marker.text);
         });
}

}  // namespace

bool ReportParser::IsPartOfAReport(std::string_view text) {
  return HasMarker(text) || StackFrame::Parse(text).has_value();
}

void ReportParser::AddLine(std::string_view raw, int64_t number) {
  ++line_;
  number_ = number;
  LogLine line = LogLine::Clean(raw);
  // LogLine::Clean takes everything before a time of day for the channel. That loses the report in
  // a log that puts the time last.
  if (!HasMarker(line.text) && HasMarker(raw)) line = {.text = std::string(raw)};
  for (const Marker& marker : kMarkers) {
    const size_t at = line.text.find(marker.text);
    if (at == std::string::npos || line.text.starts_with("panic: "))
      continue;  // Go's panics also say "runtime error".
    Begin(line.channel,
          PartsIn(marker, std::string_view(line.text).substr(at + marker.text.size())),
          marker.aborts);
    break;
  }
  if (const std::optional<std::string> kind = KindInSummary(line.text)) {
    // The summary's report may have been closed early, by another report or by its length.
    if (const auto begun = awaiting_summary_.find(*kind); begun != awaiting_summary_.end()) {
      awaiting_summary_.erase(begun);
    } else if (!open_.contains(line.channel)) {
      BeginWithoutHeader(line.channel, *kind);
    }
  }
  const auto open = open_.find(line.channel);
  if (open == open_.end()) {
    if (unassigned_.empty() && !StackFrame::Parse(line.text)) return;
    unassigned_.push_back(
        {std::move(line.channel), line.text.substr(0, kMaxUnassignedBytes), number_});
    if (std::ssize(unassigned_) > kMaxReportLines) unassigned_.pop_front();
    return;
  }
  Continue(open->second, line.text);
  if (absl::StrContains(line.text, kSummary) || line_ > open->second.first_line + kMaxReportLines)
    Close(line.channel);
}

void ReportParser::Begin(const std::string& channel, ReportParts parts, bool awaits_abort) {
  unassigned_.clear();
  if (!parts.kind.empty() && !awaits_abort) awaiting_summary_.insert(parts.kind);
  if (const auto open = open_.find(channel); open != open_.end()) {
    if (std::exchange(open->second.awaits_abort, false) && IsSignal(parts.kind)) return;
    // A parent process may print a finding's signature and then repeat its child's report. The two
    // are one report.
    const std::string& stated = open->second.parts.stated;
    if (!parts.kind.empty() && stated.starts_with(parts.kind) &&
        line_ == open->second.first_line + 1) {
      open->second.awaits_abort = awaits_abort;
      return;
    }
    Close(channel);
  }
  open_[channel] = {std::move(parts), {.line = number_}, awaits_abort, line_};
}

void ReportParser::BeginWithoutHeader(const std::string& channel, const std::string& kind) {
  OpenReport& report = open_[channel] = {{.kind = kind}, {.line = number_}, false, line_};
  for (const UnassignedLine& unassigned : std::exchange(unassigned_, {})) {
    if (unassigned.channel != channel) continue;
    if (report.logged.finding.details.empty()) {
      if (!StackFrame::Parse(unassigned.text)) continue;
      report.logged.line = unassigned.number;
    }
    Continue(report, unassigned.text);
  }
}

void ReportParser::Continue(OpenReport& report, std::string_view text) {
  std::string& details = report.logged.finding.details;
  if (details.size() < kMaxDetailBytes && !absl::StrContains(text, kFindingMarker))
    absl::StrAppend(&details, text, "\n");
  for (const std::string_view heading :
       {"freed by thread", "previously allocated by", "Previous "}) {
    if (absl::StrContains(text, heading)) report.heading = heading;
  }
  // An overrun gets the same kind whether a guard page or ASan caught it.
  if (!report.parts.stated.empty() &&
      (absl::StrContains(text, kBytesPastEnd) || absl::StrContains(text, kBytesBeforeStart)))
    report.parts.kind = "heap-buffer-overflow";
  std::optional<StackFrame> frame = StackFrame::Parse(text);
  if (!frame) return;
  std::vector<Stack>& stacks = report.parts.stacks;
  if (frame->number == 0) stacks.push_back({std::exchange(report.heading, "")});
  if (!stacks.empty() && frame->number == std::ssize(stacks.back().frames))
    stacks.back().frames.push_back(*std::move(frame));
}

void ReportParser::Close(const std::string& channel) {
  OpenReport report = std::move(open_.extract(channel).mapped());
  report.logged.finding.signature = SignatureOf(report.parts);
  closed_.push_back(std::move(report.logged));
}

std::vector<LoggedFinding> ReportParser::Finish() {
  while (!open_.empty()) Close(std::string(open_.begin()->first));
  std::ranges::stable_sort(closed_, {}, &LoggedFinding::line);
  return std::move(closed_);
}

std::optional<Finding> FindInLog(std::string_view log) {
  const std::vector<std::string_view> lines = absl::StrSplit(log, '\n');
  ReportParser parser;
  for (const std::string_view line : lines) parser.AddLine(line);
  std::vector<LoggedFinding> findings = parser.Finish();
  if (findings.empty()) return std::nullopt;
  const std::string_view first = lines[findings[0].line - 1];
  const size_t start =
      first.data() - log.data() + (first.starts_with(kFindingMarker) ? first.size() : 0);
  return Finding{findings[0].finding.signature,
                 std::string(absl::StripAsciiWhitespace(log.substr(start)))};
}

}  // namespace temper
