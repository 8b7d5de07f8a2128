#include "sanitizers/reports/report_parser.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "sanitizers/reports/signature.h"

namespace temper {
namespace {

// A report whose end was cut off must not swallow the rest of a long log.
constexpr size_t kMaxReportLines = 2000;
constexpr std::string_view kSummary = "SUMMARY: ";

struct Marker {
  std::string_view text;
  std::string_view kind;  // Empty if the words after the marker give the kind.
  bool aborts = false;
};

constexpr Marker kUbsanMarker = {": runtime error: ", "undefined-behaviour"};
constexpr Marker kCheckMarker = {": CHECK failed: ", "check-failed", true};
constexpr std::array kMarkers = {Marker{kFindingMarker, "", true},
                                 Marker{"ERROR: AddressSanitizer: "},
                                 Marker{"ERROR: ThreadSanitizer: "},
                                 Marker{"ERROR: UndefinedBehaviorSanitizer: "},
                                 Marker{"WARNING: ThreadSanitizer: "},
                                 Marker{"ERROR: libFuzzer: "},
                                 Marker{"ERROR: LeakSanitizer: ", "memory-leak"},
                                 kUbsanMarker,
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

// UBSan puts a file, a module or "<unknown>" before its marker. Other programs say "runtime error"
// too, after an ordinary word.
bool EndsWithAPlace(std::string_view text) {
  return text.find_first_of(":./)>", text.rfind(' ') + 1) != std::string_view::npos;
}

// What the first line of a report says.
struct ReportHeader {
  ReportParts parts;
  bool aborts = false;  // The stack will follow in a sanitizer's report of the abort.
};

std::optional<ReportHeader> HeaderIn(std::string_view text) {
  for (const Marker& marker : kMarkers) {
    const size_t at = text.find(marker.text);
    if (at == std::string_view::npos ||
        (marker.text == kUbsanMarker.text && !EndsWithAPlace(text.substr(0, at))))
      continue;
    return ReportHeader{PartsIn(marker, text.substr(at + marker.text.size())), marker.aborts};
  }
  return std::nullopt;
}

std::string WithoutColors(std::string_view raw) {
  std::string text;
  for (size_t at = 0; at < raw.size(); ++at) {
    if (raw.substr(at).starts_with("\033[")) {
      while (at < raw.size() && !absl::ascii_isalpha(raw[at])) ++at;
    } else if (raw[at] != '\r') {
      text += raw[at];
    }
  }
  return text;
}

// Adds what one line says to `report`. `heading` keeps the heading for the next stack.
void AddReportLine(std::string_view text, std::string& heading, ReportParts& report) {
  for (const std::string_view phrase :
       {"freed by thread", "previously allocated by", "Previous "}) {
    if (absl::StrContains(text, phrase)) heading = phrase;
  }
  // An overrun gets the same kind whether a guard page or ASan caught it.
  if (!report.stated.empty() &&
      (absl::StrContains(text, kBytesPastEnd) || absl::StrContains(text, kBytesBeforeStart)))
    report.kind = "heap-buffer-overflow";
  std::optional<StackFrame> frame = StackFrame::Parse(text);
  if (!frame) return;
  std::vector<Stack>& stacks = report.stacks;
  if (frame->number == 0) stacks.push_back({std::exchange(heading, "")});
  if (!stacks.empty() && frame->number == std::ssize(stacks.back().frames))
    stacks.back().frames.push_back(*std::move(frame));
}

// Reads the report that `lines` begin with, up to its summary or the next report.
ReportParts ReadReportParts(ReportHeader header, std::span<const std::string_view> lines) {
  ReportParts report = std::move(header.parts);
  bool awaits_abort = header.aborts;
  std::string heading;
  for (size_t index = 0; index < std::min(lines.size(), kMaxReportLines); ++index) {
    const std::string text = WithoutColors(lines[index]);
    const std::optional<ReportHeader> next = index > 0 ? HeaderIn(text) : std::nullopt;
    if (next) {
      const std::string& kind = next->parts.kind;
      const bool is_its_abort = awaits_abort && IsSignal(kind);
      // A parent process may print a finding's signature and then repeat its child's report.
      const bool is_repeated = index == 1 && !kind.empty() && report.stated.starts_with(kind);
      if (!is_its_abort && !is_repeated) break;
      awaits_abort = !is_its_abort && next->aborts;
    }
    AddReportLine(text, heading, report);
    if (KindInSummary(text)) break;
  }
  return report;
}

// A report whose header is missing begins at the first frame before its summary, if there is one.
size_t StartWithoutHeader(std::span<const std::string_view> lines, size_t summary) {
  size_t start = summary - std::min(summary, kMaxReportLines - 1);
  while (start < summary && !StackFrame::Parse(WithoutColors(lines[start]))) ++start;
  return start;
}

}  // namespace

std::optional<Finding> FindInLog(std::string_view log) {
  const std::vector<std::string_view> lines = absl::StrSplit(log, '\n');
  const auto finding_from = [&](size_t start, ReportHeader header) {
    const std::string_view first = lines[start];
    const size_t details =
        first.data() - log.data() + (first.starts_with(kFindingMarker) ? first.size() : 0);
    return Finding{SignatureOf(ReadReportParts(std::move(header), std::span(lines).subspan(start))),
                   std::string(absl::StripAsciiWhitespace(log.substr(details)))};
  };
  for (size_t index = 0; index < lines.size(); ++index) {
    const std::string text = WithoutColors(lines[index]);
    if (std::optional<ReportHeader> header = HeaderIn(text))
      return finding_from(index, *std::move(header));
    if (const std::optional<std::string> kind = KindInSummary(text))
      return finding_from(StartWithoutHeader(lines, index), {.parts = {.kind = *kind}});
  }
  return std::nullopt;
}

}  // namespace temper
