#include "repro/oracles/text_tables.h"

#include <algorithm>
#include <list>

#include "runtime/base/status.h"
#include "runtime/data/csv_header.h"

namespace temper {

absl::StatusOr<std::string> TextTables::ReadStart(const std::string& /*path*/, size_t bytes) const {
  return std::string(contents_.substr(0, bytes));
}

absl::Status TextTables::ReadCsv(const std::string& /*path*/, const CsvLayout& layout,
                                 std::span<const int> columns, TakeChunk take) const {
  using Texts = std::vector<std::string_view>;
  int64_t number = layout.header_row;
  for (std::string_view rest = contents_.substr(layout.body_offset); !rest.empty();) {
    TableChunk chunk{.columns = std::vector<TableColumn>(columns.size())};
    for (std::list<std::vector<std::string>> rows; !rest.empty();) {
      std::vector<std::string>& cells = rows.emplace_back(TakeCsvRow(rest, layout.separator));
      chunk.row_numbers.push_back(++number);
      if (std::ranges::all_of(cells, &std::string::empty)) cells.resize(layout.names.size());
      if (cells.size() != layout.names.size())
        return Invalid("row ", number, " has ", cells.size(), " cells");
      for (size_t i = 0; i < columns.size(); ++i)
        std::get<Texts>(chunk.columns[i].values).push_back(cells[columns[i]]);
      if (rows.size() < 3 && !rest.empty()) continue;
      ABSL_RETURN_IF_ERROR(take(chunk));
      break;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> TextTables::ParquetColumns(
    const std::string& /*path*/) const {
  return Invalid("it is no Parquet file");
}

absl::Status TextTables::ReadParquet(const std::string& path, std::span<const int> /*columns*/,
                                     TakeChunk /*take*/) const {
  return ParquetColumns(path).status();
}

absl::StatusOr<std::vector<std::string>> TextTables::ZipEntries(const std::string& /*path*/) const {
  return std::vector<std::string>{"x.npy", "y.npy"};
}

absl::StatusOr<std::string> TextTables::ReadZipEntry(const std::string& /*path*/,
                                                     std::string_view name,
                                                     size_t /*max_bytes*/) const {
  const size_t second = std::min(contents_.rfind("\x93NUMPY"), contents_.size());
  return std::string(name == "x.npy" ? contents_.substr(0, second) : contents_.substr(second));
}

}  // namespace temper
