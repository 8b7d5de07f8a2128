#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

// What Temper needs from the libraries that read CSV, Parquet and zip files. The adapter includes
// this header without linking the runtime, so all that it declares is defined here.
namespace temper {

// The most bytes that a row of a CSV file may have, and that may come before the end of its header.
// Fixed: docs/training.md states this limit.
inline constexpr size_t kMaxCsvRowBytes = size_t{4} << 20;

// The cells of one column in some rows.
struct TableColumn {
  // The texts of a CSV file, or the numbers of all cells one after the other. A missing number is
  // a NaN.
  std::variant<std::vector<std::string_view>, std::vector<int64_t>, std::vector<double>> values;
  // For each row, where its numbers end. If this is empty, each row has one value.
  std::vector<int64_t> ends;
  // For each row, the lengths of its cell's lists at each depth. It is empty for a CSV file.
  std::vector<std::vector<int64_t>> shapes;
};

// Consecutive rows of a table. It is valid only during the call that receives it.
struct TableChunk {
  std::vector<int64_t> row_numbers;  // From 1, as errors give them.
  std::vector<TableColumn> columns;  // In the order in which they were asked for.
  // The cells of any column of a CSV file that hold a line break, each with its row's index.
  std::vector<std::pair<size_t, std::string_view>> multiline_cells;
};

// How the rows of a CSV file are laid out.
struct CsvLayout {
  char separator = ',';
  std::vector<std::string> names;  // One for each cell of a row.
  int64_t header_row = 1;          // From 1.
  size_t body_offset = 0;          // The bytes before the row that follows the header.
};

// A damaged file is InvalidArgument. Errors need not name the file. An error of `take` ends the
// reading, and is returned.
class TableReaders {
 public:
  using TakeChunk = absl::FunctionRef<absl::Status(const TableChunk&)>;

  virtual ~TableReaders() = default;

  // Returns up to `bytes` from the start of a text file. A name that ends in .gz means gzip. UTF-16
  // with a byte order mark comes as UTF-8, here and in ReadCsv, and offsets count those bytes.
  virtual absl::StatusOr<std::string> ReadStart(const std::string& path, size_t bytes) const = 0;
  // Reads the cells with the indices `columns`. A row with another number of cells is an error that
  // names the row, unless it is blank.
  virtual absl::Status ReadCsv(const std::string& path, const CsvLayout& layout,
                               std::span<const int> columns, TakeChunk take) const = 0;

  virtual absl::StatusOr<std::vector<std::string>> ParquetColumns(
      const std::string& path) const = 0;
  virtual absl::Status ReadParquet(const std::string& path, std::span<const int> columns,
                                   TakeChunk take) const = 0;

  virtual absl::StatusOr<std::vector<std::string>> ZipEntries(const std::string& path) const = 0;
  // Returns the contents of one entry, or an error if they exceed `max_bytes`.
  virtual absl::StatusOr<std::string> ReadZipEntry(const std::string& path, std::string_view name,
                                                   size_t max_bytes) const = 0;
};

}  // namespace temper
