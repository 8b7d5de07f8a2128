#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/data/column_match.h"
#include "runtime/data/table_readers.h"

// Labels in CSV files that are names, such as "cat" and "dog". The classes are numbered in the
// order of their names' bytes, so the numbers do not depend on the order of the rows or of the
// files.
namespace temper {

// Streams the CSV files, and returns the distinct names among their labels, sorted. It returns none
// as soon as a label is a number, so that a stray text among numbers stays an error. `inputs` are
// as in TableOptions, and include the labels. An error names the file.
absl::StatusOr<std::vector<std::string>> FindClassNames(std::span<const std::string> files,
                                                        const TableReaders& readers,
                                                        std::vector<TableInput> inputs);

// Returns the index of the cell's text among the sorted `names`. An error quotes the cell.
absl::StatusOr<int64_t> ClassNamedBy(std::string_view cell, std::span<const std::string> names);

}  // namespace temper
