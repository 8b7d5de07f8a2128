#include "sanitizers/logs/line_prefix.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

#include "sanitizers/logs/frame.h"
#include "sanitizers/logs/text.h"

namespace temper::logs {
namespace {

constexpr size_t kMaxTagBytes = 120;
constexpr int kMaxTags = 8;

// Returns where the first time of day, such as 8:02:01, has its first colon.
size_t FindClock(std::string_view text) {
  for (size_t at = text.find(':', 1); at != kNowhere; at = text.find(':', at + 1)) {
    if (at + 6 <= text.size() && absl::ascii_isdigit(text[at - 1]) && text[at + 3] == ':' &&
        IsNumber(text.substr(at + 1, 2)) && IsNumber(text.substr(at + 4, 2)))
      return at;
  }
  return kNowhere;
}

// Accepts "2030-01-31", "17:29:09,123:" and "  12.3", but not "12:" or "7".
bool IsTimeOrDate(std::string_view word) {
  const size_t first = word.find_first_of("0123456789");
  return first != kNowhere && word.find_first_not_of("0123456789-/:.,+TZs ") == kNowhere &&
         word.find_first_of("-/:.", first) < word.find_last_of("0123456789");
}

// Each of the following takes one prefix from the line's text, and returns whether it did.

bool TakePrefix(Line& line, size_t size, std::string_view tag) {
  line.channel += tag;
  line.text = absl::StripPrefix(line.text.substr(size), " ");
  return true;
}

// "[rank0]:", "[1,0]<stderr>:", "[12:00:01]" and Ray's "(worker pid=7)".
bool TakeBracketedTag(Line& line) {
  const std::string_view text = absl::StripLeadingAsciiWhitespace(line.text);
  const size_t indent = line.text.size() - text.size();
  const std::string_view head = text.substr(0, kMaxTagBytes);
  const size_t end = head.find(head.starts_with('[') ? ']' : ')');
  if (!StartsWithAny(head, {"[", "("}) || end == kNowhere) return false;
  const std::string_view inside = head.substr(1, end - 1);
  const std::string_view after = text.substr(end + 1);
  if (head[0] == '(' && !Has(inside, "pid=")) return false;
  if (inside == "  DEATH   ") return TakePrefix(line, indent + end + 1, "");
  const bool is_time = FindClock(inside) != kNowhere || IsTimeOrDate(inside);
  // These brackets belong to a test's status, a frame or a failed check.
  if (IsAny(Trim(inside), {"RUN", "OK", "FAILED", "SKIPPED", "PASSED", "bt"}) ||
      StartsWithAny(inside, {"==", "--", "Current thread", "Switching to", "Hint: "}) ||
      !LastLocationIn(inside).path.empty() || after.starts_with('$') || after.starts_with('#') ||
      (!is_time && IsNumber(Trim(inside)) && after.ends_with(']')))
    return false;
  size_t size = indent + end + 1;
  for (const std::string_view suffix : {"<stderr>:", "<stdout>:", ":"})
    size += line.text.substr(size).starts_with(suffix) ? suffix.size() : 0;
  const bool is_level = IsAny(absl::AsciiStrToLower(inside), {"info", "warning", "error", "fatal"});
  return TakePrefix(line, size, is_time || is_level ? "" : head.substr(0, end + 1));
}

// Takes all up to a time of day, and the names that syslog and logcat put after it.
bool TakeClock(Line& line) {
  const size_t clock = FindClock(line.text.substr(0, kMaxTagBytes));
  if (clock == kNowhere) return false;
  const std::string_view before = line.text.substr(0, line.text.find_last_of(" \t", clock) + 1);
  const bool is_glog = before.size() > 5 && IsNumber(before.substr(1, 4)) && before[0] >= 'E';
  const std::string_view head = line.text.substr(0, clock);
  if (is_glog || HasAny(head, {": ", "::", "=", "#", "*", "'", "\"", "[", "$ ", "+ "}))
    return false;
  TakePrefix(line, std::min(line.text.find(' ', clock), line.text.size()),
             Has(before, "\t") ? before : "");
  const std::string_view names = Before(line.text.substr(0, kMaxTagBytes), ": ");
  const bool is_syslog = std::ranges::count(names, ' ') == 1 &&
                         (names.ends_with(" kernel") || (names.ends_with(']') && names[0] != '['));
  std::string_view rest = names;
  const bool is_logcat = TakeNumber(rest) && TakeNumber(rest) && TakeWord(rest).size() == 1;
  if ((is_syslog || is_logcat) && line.text.substr(names.size()).starts_with(':'))
    TakePrefix(line, names.size() + 1, is_syslog ? names : "");
  return true;
}

// A logger's "INFO" or "- name - INFO -", and the stream's name from Kubernetes or GitLab.
bool TakeLevel(Line& line) {
  const std::string_view head = line.text.substr(0, kMaxTagBytes);
  std::string_view rest = head;
  if (absl::ConsumePrefix(&rest, "- ") && Has(rest, " - ")) rest = After(rest, " - ");
  const std::string_view word = Before(rest, " ");
  if (!IsAny(word, {"INFO", "DEBUG", "WARN", "WARNING", "ERROR", "stderr", "stdout",
                    "stderr:", "stdout:", "01E", "01O"}))
    return false;
  rest.remove_prefix(word.size());
  if (StartsWithAny(rest, {" - ", " F "})) rest.remove_prefix(2);
  const bool is_pytest_summary = word == "ERROR" && Has(rest, ".py::");
  return !is_pytest_summary && TakePrefix(line, rest.data() - head.data(), "");
}

// Valgrind and compute-sanitizer mark each of their lines, so whatever stands before is a prefix.
void SkipToMark(Line& line) {
  const size_t at = line.text.substr(0, kMaxTagBytes).find("==");
  if (at == kNowhere || Trim(line.text.substr(0, at)).empty()) return;
  const std::string_view rest = line.text.substr(at);
  const std::string_view process = Between(rest, "==", "== ");
  if ((IsNumber(process) && process.size() + 2 < rest.size()) || rest.starts_with("========= "))
    line.text = rest;
}

// CTest's "12:", Compose's "name |", BuildKit's "#7 1.25", a quotation's ">" and pytest's "E".
bool TakeWordTag(Line& line) {
  const std::string_view head = line.text.substr(0, kMaxTagBytes);
  const std::string_view word = Before(head, " ");
  if (word.empty()) return false;
  std::string_view rest = head.substr(word.size());
  const std::string_view next = TakeWord(rest);
  if (word == ">" || head.starts_with("E  ")) return TakePrefix(line, 1, "");
  if (word.ends_with(':') && IsNumber(word.substr(0, word.size() - 1)))
    return TakePrefix(line, word.size(), word);
  if ((next == "|" && !IsNumber(word)) || (word[0] == '#' && IsTimeOrDate(next)))
    return TakePrefix(line, head.size() - rest.size(), word);
  return absl::ascii_isdigit(word[0]) && IsTimeOrDate(word) && !Has(word, "/") &&
         TakePrefix(line, word.size(), "");
}

// Returns the length, at least 1, of the escape sequence that `text` begins with.
size_t EscapeSequenceBytes(std::string_view text) {
  const std::string_view rest = text.substr(1);
  if (rest.starts_with('[')) {
    const size_t letter = std::ranges::find_if(text, absl::ascii_isalpha) - text.begin();
    return std::min(letter + 1, text.size());
  }
  // A link, a window's title and Buildkite's time stamp end with a bell, or with another sequence.
  if (StartsWithAny(rest, {"]", "_"})) {
    const size_t end = text.find_first_of("\a\033", 1);
    return end == kNowhere ? 1 : end;
  }
  if (rest.starts_with('\\')) return 2;
  return rest.starts_with("(B") ? 3 : 1;  // `tput sgr0` chooses the character set.
}

}  // namespace

std::string PlainText(std::string_view raw) {
  std::string text;
  text.reserve(raw.size());
  for (size_t at = 0; at < raw.size(); ++at) {
    const char c = raw[at];
    if (c >= ' ' && c < '\177') {
      text += c;
      continue;
    }
    const std::string_view rest = raw.substr(at);
    if (c == '\033') {
      at += EscapeSequenceBytes(rest) - 1;
    } else if (StartsWithAny(rest, {"\uFEFF", "\u200B"})) {
      at += 2;
    } else if (rest.starts_with("\u00A0")) {
      text += ' ';
      ++at;
    } else if (c == '\t' || !absl::ascii_iscntrl(c)) {
      text += c;
    }
  }
  return text;
}

Line Line::Split(std::string_view plain) {
  Line line{.text = plain};
  for (int tags = 0; tags < kMaxTags; ++tags) {
    if (!TakeBracketedTag(line) && !TakeWordTag(line) && !TakeClock(line) && !TakeLevel(line))
      break;
  }
  SkipToMark(line);
  // Old sanitizers and libFuzzer mark their first line as Valgrind marks every line.
  const std::string_view text = Trim(line.text);
  const std::string_view process = text.starts_with("==") ? Between(text, "==", "==") : "";
  if (IsNumber(process) && process.size() < kMaxTagBytes &&
      (text.size() <= process.size() + 4 || text[process.size() + 4] == ' ') &&
      !HasAny(text, {"Sanitizer", "libFuzzer"}))
    line.channel += text.substr(0, process.size() + 2);
  return line;
}

}  // namespace temper::logs
