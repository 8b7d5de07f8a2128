#include "runtime/data/class_names.h"

#include <algorithm>
#include <functional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

#include "runtime/data/csv_header.h"
#include "runtime/data/number_text.h"
#include "runtime/train/example_set.h"

namespace temper {
namespace {

constexpr size_t kMaxClassNames = 100'000;  // Fixed: docs/training.md states this limit.

using ClassNameSet = std::set<std::string, std::less<>>;

// These count as numbers unless the labels have other names too.
bool IsTruthValue(std::string_view name) {
  return absl::EqualsIgnoreCase(name, "true") || absl::EqualsIgnoreCase(name, "false");
}

// Adds the names in the chunk's only column. Fails with Cancelled at a label that is a number.
absl::Status AddClassNames(const TableChunk& chunk, ClassNameSet& names) {
  const auto& cells = std::get<std::vector<std::string_view>>(chunk.columns[0].values);
  for (size_t row = 0; row < cells.size(); ++row) {
    const std::string_view name = absl::StripAsciiWhitespace(cells[row]);
    if (name.empty() || names.contains(name)) continue;
    if (!IsTruthValue(name) && HoldsNumbers(name)) return absl::CancelledError();
    if (name.find_first_of("\r\n") != std::string_view::npos)
      return Invalid("row ", chunk.row_numbers[row],
                     " has a quote that runs on over further rows; close it, or remove it");
    if (names.size() == kMaxClassNames)
      return Invalid("its labels name more than ", kMaxClassNames,
                     " classes; name their column with --label-column");
    names.emplace(name);
  }
  return absl::OkStatus();
}

absl::Status AddClassNamesOfFile(const std::string& path, const TableReaders& readers,
                                 std::span<TableInput> inputs, ClassNameSet& names) {
  ABSL_ASSIGN_OR_RETURN(const CsvLayout layout, ReadCsvHeader(path, readers, inputs));
  ABSL_RETURN_IF_ERROR(MatchColumns(layout.names, inputs));
  const TableInput& labels = *std::ranges::find(inputs, kLabelsInput, &TableInput::name);
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> column, FindColumns(layout.names, {&labels, 1}));
  return readers.ReadCsv(path, layout, column,
                         [&](const TableChunk& chunk) { return AddClassNames(chunk, names); });
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FindClassNames(std::span<const std::string> files,
                                                        const TableReaders& readers,
                                                        std::vector<TableInput> inputs) {
  ClassNameSet names;
  for (const std::string& file : files) {
    const absl::Status added = AddClassNamesOfFile(file, readers, inputs, names);
    if (absl::IsCancelled(added)) return std::vector<std::string>();
    ABSL_RETURN_IF_ERROR(InContext(added, file));
  }
  if (std::ranges::all_of(names, IsTruthValue)) names.clear();
  return std::vector<std::string>(names.begin(), names.end());
}

absl::StatusOr<int64_t> ClassNamedBy(std::string_view cell, std::span<const std::string> names) {
  cell = absl::StripAsciiWhitespace(cell);
  if (cell.empty()) return Invalid("the cell is empty");
  const auto found = std::ranges::lower_bound(names, cell, std::less<>());
  if (found == names.end() || *found != cell)
    return BadCell(cell, "names no class of the training set");
  return found - names.begin();
}

}  // namespace temper
