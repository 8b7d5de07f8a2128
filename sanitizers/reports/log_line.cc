#include "sanitizers/reports/log_line.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace temper {
namespace {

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

// Accepts "2026-12-25T17:29:09.12Z", "17:29:09,123" and "[  12.3]", but not "12:" or "[7]".
bool IsTimeStamp(std::string_view word) {
  const size_t first = word.find_first_of("0123456789");
  if (first == std::string_view::npos ||
      word.find_first_not_of("0123456789-/:.,+TZs[] ") != std::string_view::npos)
    return false;
  return word.find_first_of("-/:.", first) < word.find_last_of("0123456789");
}

// If `text` has a time of day, removes everything up to its end and returns what stood before it.
std::string_view TakeTimeOfDay(std::string_view& text) {
  constexpr std::string_view kClock = "0:00:00";
  constexpr size_t kLongestPrefix = 200;
  const std::string_view prefix = text.substr(0, std::min(text.find('#'), kLongestPrefix));
  const auto clock = std::ranges::search(prefix, kClock, {},
                                         [](char c) { return absl::ascii_isdigit(c) ? '0' : c; });
  if (clock.empty()) return "";
  const size_t at = clock.begin() - prefix.begin();
  const size_t bracket = text.find_last_of("[]", at);
  const bool is_bracketed = bracket != std::string_view::npos && text[bracket] == '[';
  const std::string_view before =
      text.substr(0, is_bracketed ? bracket : text.find_last_of(" \t", at) + 1);
  text.remove_prefix(std::min(text.find(is_bracketed ? ']' : ' ', at), text.size() - 1) + 1);
  absl::ConsumePrefix(&text, is_bracketed ? " " : "");
  return before;
}

// Returns the first word. A bracketed phrase counts as one word.
std::string_view FirstWord(std::string_view text) {
  const size_t end = text.starts_with('[') ? text.find(']') : 0;
  return text.substr(0, text.find(' ', end));
}

bool IsTag(std::string_view word) {
  if (word.starts_with('[')) return word.ends_with(']');
  return absl::ConsumeSuffix(&word, ":") && !word.empty() &&
         std::ranges::all_of(word, absl::ascii_isdigit);
}

}  // namespace

LogLine LogLine::Clean(std::string_view raw) {
  const std::string plain =
      WithoutColors(absl::StrReplaceAll(raw, {{"\uFEFF", ""}, {"\u00A0", " "}}));
  LogLine line;
  std::string_view rest = plain;
  line.channel = TakeTimeOfDay(rest);
  for (std::string_view word = FirstWord(rest); !word.empty(); word = FirstWord(rest)) {
    const size_t next = rest.find_first_not_of(' ', word.size());
    const bool before_bar = next != std::string_view::npos && rest[next] == '|';
    if (!IsTimeStamp(word)) {
      if (!IsTag(word) && !before_bar) break;
      line.channel += word;
    }
    rest = absl::StripPrefix(rest.substr(before_bar ? next + 1 : word.size()), " ");
  }
  line.text = rest;
  return line;
}

}  // namespace temper
