#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/data/column_match.h"
#include "runtime/data/table_readers.h"

namespace temper {

// Removes the first row from `text`, and returns its cells without their quotes and outer spaces.
std::vector<std::string> TakeCsvRow(std::string_view& text, char separator);

// Finds the header in the start of a CSV file, and with it the separator. The header is the first
// row that has several cells, of which one is among `expected_names`, whatever its case. So titles
// and notes may stand above it. If no row has such a name and `needs_name` is false, it is the
// first row that has several cells, which are all names.
absl::StatusOr<CsvLayout> FindCsvHeader(std::string_view start,
                                        std::span<const std::string> expected_names,
                                        bool needs_name);

// Finds the header of a file that is to feed `inputs`, which are not empty.
absl::StatusOr<CsvLayout> ReadCsvHeader(const std::string& path, const TableReaders& readers,
                                        std::span<const TableInput> inputs);

}  // namespace temper
