#include "runtime/data/csv_header.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

#include "runtime/data/number_text.h"

namespace temper {
namespace {

// A comma comes last, since it is the likeliest to be a part of a name.
constexpr std::string_view kSeparators = "\t;|,";
constexpr int64_t kLastHeaderRow = 100;  // Fixed: docs/training.md states this limit.

size_t FilledCells(std::span<const std::string> cells) {
  return cells.size() - std::ranges::count(cells, "");
}

using RowTest = absl::FunctionRef<bool(std::span<const std::string>)>;

// A title may pass for a header. But then the next filled row does too, and is no narrower. If that
// row is just as wide and has numbers, it is an example, such as one with the label "y".
bool LooksLikeATitle(size_t cells, std::string_view rest, char separator, RowTest accepts) {
  for (int64_t rows = 0; rows < kLastHeaderRow && !rest.empty(); ++rows) {
    const std::vector<std::string> next = TakeCsvRow(rest, separator);
    if (FilledCells(next) == 0) continue;
    if (next.size() == cells && std::ranges::any_of(next, HoldsNumbers)) return false;
    return next.size() >= cells && accepts(next);
  }
  return false;
}

// Returns the first row that `accepts` takes. If it does so with several separators, the one that
// gives the most cells wins.
std::optional<CsvLayout> FindRow(std::string_view start, RowTest accepts) {
  std::optional<CsvLayout> best;
  for (const char separator : kSeparators) {
    std::string_view rest = absl::StripPrefix(start, "\xEF\xBB\xBF");
    for (int64_t row = 1; row <= (best ? best->header_row : kLastHeaderRow) && !rest.empty();
         ++row) {
      // NumPy writes a header as a comment.
      absl::ConsumePrefix(&rest, "# ");
      std::vector<std::string> cells = TakeCsvRow(rest, separator);
      if (!accepts(cells) || LooksLikeATitle(cells.size(), rest, separator, accepts)) continue;
      if (!best || row < best->header_row || cells.size() > best->names.size())
        best = {separator, std::move(cells), row, start.size() - rest.size()};
      break;
    }
  }
  return best;
}

// An example may hold an expected name too, such as "y" for yes. Unlike a header with numbers among
// its names, it has a row as full as itself above it, or the name comes again below it.
bool IsAnExample(std::string_view start, const CsvLayout& found, size_t named_column) {
  if (std::ranges::none_of(found.names, HoldsNumbers)) return false;
  for (int64_t row = 1; row <= found.header_row + kLastHeaderRow && !start.empty(); ++row) {
    const std::vector<std::string> cells = TakeCsvRow(start, found.separator);
    if (row == found.header_row || cells.size() != found.names.size()) continue;
    if (row < found.header_row
            ? FilledCells(cells) >= FilledCells(found.names)
            : cells[named_column] == found.names[named_column] && cells != found.names)
      return true;
  }
  return false;
}

// pandas numbers the columns that have no names.
bool AreNames(std::span<const std::string> cells) {
  const size_t first = cells[0].empty() ? 1 : 0;
  for (size_t i = first; i < cells.size(); ++i) {
    if (cells[i].empty() || (cells[i] != absl::StrCat(i - first) && HoldsNumbers(cells[i])))
      return false;
  }
  return true;
}

std::optional<CsvLayout> FindRowOfNames(std::string_view start) {
  return FindRow(start, [](std::span<const std::string> cells) {
    return cells.size() > 1 && AreNames(cells);
  });
}

absl::Status NoHeaderError(std::string_view start, std::span<const std::string> expected_names) {
  const std::string expected = absl::StrCat("'", absl::StrJoin(expected_names, "', '"), "'");
  constexpr std::string_view kAdvice =
      "; name the labels' column with --label-column NAME, or an input's with --columns INPUT=A,B";
  if (const std::optional<CsvLayout> other = FindRowOfNames(start)) {
    const std::string seen = DescribeColumns(other->names);
    // Control characters are a sign of a binary file, or of another encoding.
    if (std::ranges::none_of(seen, absl::ascii_iscntrl))
      return Invalid("row ", other->header_row, " names the columns ", seen, ", but none of ",
                     expected, kAdvice);
  }
  return Invalid("it has no header; expected UTF-8 text in which one of the first ", kLastHeaderRow,
                 " rows names a column ", expected, kAdvice);
}

}  // namespace

std::vector<std::string> TakeCsvRow(std::string_view& text, char separator) {
  std::vector<std::string> cells(1);
  for (bool is_quoted = false; !text.empty();) {
    const char next = text.front();
    text.remove_prefix(1);
    if (is_quoted) {
      is_quoted = next != '"' || absl::ConsumePrefix(&text, "\"");
      if (is_quoted) cells.back() += next;
    } else if (next == '\n' || next == '\r') {
      if (next == '\r') absl::ConsumePrefix(&text, "\n");
      break;
    } else if (next == separator) {
      cells.emplace_back();
    } else if (next == '"' && cells.back().empty()) {
      is_quoted = true;
    } else if (next != ' ' || !cells.back().empty()) {
      cells.back() += next;
    }
  }
  for (std::string& cell : cells) absl::StripAsciiWhitespace(&cell);
  return cells;
}

absl::StatusOr<CsvLayout> FindCsvHeader(std::string_view start,
                                        std::span<const std::string> expected_names,
                                        bool needs_name) {
  const auto is_expected = [&](const std::string& cell) {
    return std::ranges::any_of(expected_names, [&](const std::string& name) {
      return absl::EqualsIgnoreCase(cell, name);
    });
  };
  std::optional<CsvLayout> layout = FindRow(start, [&](std::span<const std::string> cells) {
    return FilledCells(cells) > 1 && std::ranges::any_of(cells, is_expected);
  });
  if (layout &&
      IsAnExample(start, *layout,
                  std::ranges::find_if(layout->names, is_expected) - layout->names.begin()))
    layout.reset();
  // A table of one column has no separator.
  if (!layout) {
    layout = FindRow(start, [&](std::span<const std::string> cells) {
      return cells.size() == 1 && is_expected(cells[0]);
    });
  }
  if (!layout && !needs_name) layout = FindRowOfNames(start);
  if (!layout) return WithReason(NoHeaderError(start, expected_names), reasons::kMissingColumn);
  if (layout->body_offset >= kMaxCsvRowBytes)
    return Invalid("its header does not end within the first ", kMaxCsvRowBytes, " bytes");
  return *std::move(layout);
}

absl::StatusOr<CsvLayout> ReadCsvHeader(const std::string& path, const TableReaders& readers,
                                        std::span<const TableInput> inputs) {
  ABSL_ASSIGN_OR_RETURN(const std::string start, readers.ReadStart(path, kMaxCsvRowBytes));
  const bool needs_name = inputs.size() > 1 || !inputs[0].columns.empty();
  return FindCsvHeader(start, ExpectedColumns(inputs), needs_name);
}

}  // namespace temper
