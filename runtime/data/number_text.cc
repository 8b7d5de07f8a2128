#include "runtime/data/number_text.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace temper {
namespace {

constexpr size_t kGroupDigits = 3;  // Fixed: separators group thousands.

bool AreDigits(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

// Returns the digits of "1,234,567", or nothing if they are not grouped in thousands.
std::optional<std::string> WithoutGrouping(std::string_view whole, char separator) {
  std::string digits;
  for (const std::string_view group : absl::StrSplit(whole, separator)) {
    const bool fits = digits.empty()
                          ? !group.empty() && group.size() <= kGroupDigits && group[0] != '0'
                          : group.size() == kGroupDigits;
    if (!fits || !AreDigits(group)) return std::nullopt;
    digits += group;
  }
  return digits;
}

std::optional<CellNumber> ParseWithMark(std::string_view text, char mark) {
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return integer;
  // Spreadsheets group by no-break spaces and typographic apostrophes, and have a minus of their
  // own.
  std::string plain(text);
  if (!std::ranges::all_of(text, absl::ascii_isascii)) {
    absl::StrReplaceAll({{"\u00a0", " "}, {"\u202f", " "}, {"\u2019", "'"}, {"\u2212", "-"}},
                        &plain);
    absl::StripAsciiWhitespace(&plain);
  }
  const size_t begin = plain.starts_with('-') || plain.starts_with('+') ? 1 : 0;
  const size_t end = std::min(plain.find_first_of(std::string{mark, 'e', 'E'}), plain.size());
  const std::string whole = plain.substr(begin, end - std::min(begin, end));
  if (end < plain.size() && plain[end] == mark) plain[end] = '.';
  if (const size_t other = whole.find_first_not_of("0123456789"); other != std::string::npos) {
    const std::optional<std::string> digits = WithoutGrouping(whole, whole[other]);
    if (!digits || !absl::StrContains(".,' ", whole[other])) return std::nullopt;
    plain.replace(begin, whole.size(), *digits);
  }
  if (int64_t integer = 0; absl::SimpleAtoi(plain, &integer)) return integer;
  if (double real = 0; absl::SimpleAtod(plain, &real)) return real;
  return std::nullopt;
}

absl::Status ParseList(std::string_view text, std::vector<CellNumber>& numbers) {
  if (absl::StrContains(text.substr(1), '['))
    return BadCell(text, "is a list of lists; expected one flat list");
  for (const std::string_view item :
       absl::StrSplit(text, absl::ByAnyChar("[], \t\r\n"), absl::SkipEmpty())) {
    const std::optional<CellNumber> number = ParseWithMark(item, '.');
    if (!number) return BadCell(item, "is not a number");
    numbers.push_back(*number);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status BadCell(std::string_view text, std::string_view problem) {
  constexpr size_t kShownBytes = 40;
  return Invalid("'", absl::Utf8SafeCHexEscape(text.substr(0, kShownBytes)), "' ", problem);
}

std::optional<char> DecimalMarkOf(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.find_first_of(".,") == std::string_view::npos) return std::nullopt;
  const bool fits_point = ParseWithMark(text, '.').has_value();
  if (fits_point == ParseWithMark(text, ',').has_value()) return std::nullopt;
  return fits_point ? '.' : ',';
}

absl::Status ParseCell(std::string_view text, std::optional<char> mark,
                       std::vector<CellNumber>& numbers) {
  text = absl::StripAsciiWhitespace(text);
  if (text.empty()) return Invalid("the cell is empty");
  if (text.starts_with('[') && text.ends_with(']')) return ParseList(text, numbers);
  std::optional<CellNumber> number = ParseWithMark(text, mark.value_or('.'));
  if (!mark && text.find_first_of(".,") != std::string_view::npos) {
    const std::optional<CellNumber> with_comma = ParseWithMark(text, ',');
    if (number && with_comma)
      return BadCell(text,
                     "may have a decimal mark or a separator of thousands, and no other cell "
                     "tells which; give --decimal-mark");
    if (with_comma) number = with_comma;
  }
  if (absl::EqualsIgnoreCase(text, "true")) number = int64_t{1};
  if (absl::EqualsIgnoreCase(text, "false")) number = int64_t{0};
  if (!number && mark && DecimalMarkOf(text))
    return BadCell(
        text, absl::StrCat("does not have the file's decimal mark '", std::string{*mark}, "'"));
  if (!number) return BadCell(text, "is not a number");
  numbers.push_back(*number);
  return absl::OkStatus();
}

bool HoldsNumbers(std::string_view text) {
  std::vector<CellNumber> numbers;
  return ParseCell(text, '.', numbers).ok() || ParseCell(text, ',', numbers).ok();
}

}  // namespace temper
