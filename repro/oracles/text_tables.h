#pragma once

#include <string>
#include <string_view>

#include "runtime/data/table_readers.h"

namespace temper {

// Stands in for the libraries that read tables, in builds that lack them. Every path has the same
// contents. As a CSV file they come in chunks of three rows. As a zip file they are two .npy files,
// "x.npy" and "y.npy", which begin at the first and the last magic number. They are no Parquet
// file.
class TextTables final : public TableReaders {
 public:
  explicit TextTables(std::string_view contents) : contents_(contents) {}

  absl::StatusOr<std::string> ReadStart(const std::string& path, size_t bytes) const override;
  absl::Status ReadCsv(const std::string& path, const CsvLayout& layout,
                       std::span<const int> columns, TakeChunk take) const override;
  absl::StatusOr<std::vector<std::string>> ParquetColumns(const std::string& path) const override;
  absl::Status ReadParquet(const std::string& path, std::span<const int> columns,
                           TakeChunk take) const override;
  absl::StatusOr<std::vector<std::string>> ZipEntries(const std::string& path) const override;
  absl::StatusOr<std::string> ReadZipEntry(const std::string& path, std::string_view name,
                                           size_t max_bytes) const override;

 private:
  const std::string_view contents_;
};

}  // namespace temper
