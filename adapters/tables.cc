// Reads CSV and Parquet files with Apache Arrow, and zip files with libarchive.

#include <archive.h>
#include <archive_entry.h>
#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/csv/reader.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/io/transform.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>
#include <arrow/util/float16.h>
#include <arrow/util/utf8.h>
#include <arrow/visit_array_inline.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/properties.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <numeric>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "adapters/adapters.h"

namespace temper {
namespace {

constexpr int64_t kParquetBatchRows = 256;

absl::Status Checked(const arrow::Status& status) {
  return status.ok() ? absl::OkStatus() : absl::InvalidArgumentError(status.message());
}

template <typename T>
absl::StatusOr<T> Checked(arrow::Result<T> result) {
  if (!result.ok()) return Checked(result.status());
  return std::move(result).ValueUnsafe();
}

absl::StatusOr<std::shared_ptr<arrow::io::InputStream>> OpenUnzipped(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(auto file, Checked(arrow::io::ReadableFile::Open(path)));
  if (!absl::EndsWithIgnoreCase(path, ".gz")) return file;
  static const auto gzip = arrow::util::Codec::Create(arrow::Compression::GZIP).ValueOrDie();
  return Checked(arrow::io::CompressedInputStream::Make(gzip.get(), file));
}

// Converts a stream of UTF-16 to UTF-8. A block may end anywhere, and an empty one ends the stream.
class Utf16Decoder {
 public:
  explicit Utf16Decoder(bool is_big_endian) : low_byte_(is_big_endian ? 1 : 0) {}

  arrow::Result<std::shared_ptr<arrow::Buffer>> operator()(
      const std::shared_ptr<arrow::Buffer>& block) {
    undecoded_ += std::string_view(*block);
    std::u16string units(undecoded_.size() / 2, 0);
    for (size_t i = 0; i < units.size(); ++i) {
      units[i] = static_cast<uint8_t>(undecoded_[2 * i + low_byte_]) |
                 static_cast<uint8_t>(undecoded_[2 * i + 1 - low_byte_]) << 8;
    }
    // The first half of a surrogate pair waits for the next block.
    if (!units.empty() && (units.back() & 0xfc00) == 0xd800) units.pop_back();
    undecoded_.erase(0, 2 * units.size());
    arrow::Result<std::string> text = arrow::util::UTF16StringToUTF8(units);
    if (!text.ok() || (block->size() == 0 && !undecoded_.empty()))
      return arrow::Status::Invalid("it begins as UTF-16 text, but is damaged or cut off");
    return arrow::Buffer::FromString(std::move(text).ValueUnsafe());
  }

 private:
  size_t low_byte_;  // Which byte of a pair is the low one.
  std::string undecoded_;
};

// Returns the file's text in UTF-8.
absl::StatusOr<std::shared_ptr<arrow::io::InputStream>> OpenText(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const auto bytes, OpenUnzipped(path));
  ABSL_ASSIGN_OR_RETURN(const auto start, Checked(bytes->Read(2)));
  const std::string mark = start->ToString();
  if (mark != "\xff\xfe" && mark != "\xfe\xff") return OpenUnzipped(path);
  return std::make_shared<arrow::io::TransformInputStream>(
      bytes, Utf16Decoder(/*is_big_endian=*/mark == "\xfe\xff"));
}

// Numbers the rows of a CSV file. Arrow leaves out those that have another number of cells, and
// reports them from its own threads, ahead of the rows before them.
class CsvRowNumbers {
 public:
  explicit CsvRowNumbers(const CsvLayout& layout) : layout_(layout), last_(layout.header_row) {}

  arrow::csv::InvalidRowResult OnInvalidRow(const arrow::csv::InvalidRow& row) {
    const std::scoped_lock lock(mutex_);
    const int64_t number = layout_.header_row + row.number;
    if (row.text.find_first_not_of(std::string(" \t\r\n\x1a") + layout_.separator) ==
        std::string_view::npos) {
      blank_.insert(number);
      return arrow::csv::InvalidRowResult::Skip;
    }
    if (refusal_.empty())
      refusal_ = absl::StrCat("row ", number, " has ", row.actual_columns,
                              " cells, but the header in row ", layout_.header_row, " has ",
                              row.expected_columns);
    return arrow::csv::InvalidRowResult::Error;
  }

  int64_t Next() {
    const std::scoped_lock lock(mutex_);
    while (blank_.erase(++last_) > 0) continue;
    return last_;
  }

  // Returns an error of the reader in our own words, if a row has caused it.
  absl::Status Explain(const arrow::Status& status) {
    const std::scoped_lock lock(mutex_);
    return status.ok() || refusal_.empty() ? Checked(status) : absl::InvalidArgumentError(refusal_);
  }

 private:
  const CsvLayout layout_;
  std::mutex mutex_;
  std::set<int64_t> blank_;
  int64_t last_;
  std::string refusal_;
};

std::vector<std::string_view> TextsOf(const arrow::Array& array) {
  std::vector<std::string_view> cells;
  cells.reserve(array.length());
  for (int64_t row = 0; row < array.length(); ++row)
    cells.push_back(static_cast<const arrow::BinaryArray&>(array).GetView(row));
  return cells;
}

void AddMultilineCells(const arrow::Array& array, TableChunk& chunk) {
  const auto has_break = [](std::string_view text) {
    return absl::StrContains(text, '\n') || absl::StrContains(text, '\r');
  };
  if (!has_break(std::string_view(*static_cast<const arrow::BinaryArray&>(array).value_data())))
    return;
  for (size_t row = 0; const std::string_view cell : TextsOf(array)) {
    if (has_break(cell)) chunk.multiline_cells.emplace_back(row, cell);
    ++row;
  }
}

// Appends the numbers of a range of an array to a column, and those of lists at any depth.
class NumberCollector {
 public:
  // `shape` gets the length of the lists at each depth, from `depth` on.
  NumberCollector(TableColumn& column, std::vector<int64_t>& shape, size_t depth, int64_t begin,
                  int64_t end)
      : column_(column), shape_(shape), depth_(depth), begin_(begin), end_(end) {}

  template <typename Array>
  arrow::Status Visit(const Array& array) {
    using Type = Array::TypeClass;
    for (int64_t i = begin_; i < end_; ++i) {
      if constexpr (arrow::is_list_like_type<Type>::value ||
                    std::is_same_v<Type, arrow::FixedSizeListType>) {
        if (array.IsNull(i)) {
          Add(std::nan(""));
          continue;
        }
        if (shape_.size() == depth_) shape_.push_back(array.value_length(i));
        if (shape_[depth_] != array.value_length(i))
          return arrow::Status::Invalid("the lists within a cell differ in length");
        NumberCollector items(column_, shape_, depth_ + 1, array.value_offset(i),
                              array.value_offset(i) + array.value_length(i));
        ARROW_RETURN_NOT_OK(arrow::VisitArrayInline(*array.values(), &items));
      } else if constexpr (std::is_same_v<Type, arrow::DictionaryType>) {
        if (array.IsNull(i)) {
          Add(std::nan(""));
          continue;
        }
        NumberCollector entry(column_, shape_, depth_, array.GetValueIndex(i),
                              array.GetValueIndex(i) + 1);
        ARROW_RETURN_NOT_OK(arrow::VisitArrayInline(*array.dictionary(), &entry));
      } else if constexpr (std::is_same_v<Type, arrow::HalfFloatType>) {
        Add(array.IsNull(i) ? NAN : arrow::util::Float16::FromBits(array.Value(i)).ToDouble());
      } else if constexpr (arrow::is_floating_type<Type>::value ||
                           std::is_same_v<Type, arrow::UInt64Type>) {
        Add(array.IsNull(i) ? NAN : static_cast<double>(array.Value(i)));
      } else if constexpr (arrow::is_integer_type<Type>::value ||
                           arrow::is_boolean_type<Type>::value) {
        array.IsNull(i) ? Add(std::nan("")) : Add(static_cast<int64_t>(array.Value(i)));
      } else {
        return arrow::Status::Invalid("it holds ", array.type()->ToString(),
                                      "; expected numbers, or lists of numbers");
      }
    }
    return arrow::Status::OK();
  }

 private:
  void Add(int64_t integer) {
    auto* const integers = std::get_if<std::vector<int64_t>>(&column_.values);
    integers != nullptr ? integers->push_back(integer) : Add(static_cast<double>(integer));
  }
  // The first real turns the column's integers into reals.
  void Add(double real) {
    if (const auto* const integers = std::get_if<std::vector<int64_t>>(&column_.values))
      column_.values = std::vector<double>(integers->begin(), integers->end());
    std::get<std::vector<double>>(column_.values).push_back(real);
  }

  TableColumn& column_;
  std::vector<int64_t>& shape_;
  const size_t depth_;
  const int64_t begin_, end_;
};

absl::StatusOr<TableColumn> NumbersOf(const arrow::Array& array, std::string_view name,
                                      int64_t first_row) {
  TableColumn column{.values = std::vector<int64_t>()};
  for (int64_t row = 0; row < array.length(); ++row) {
    NumberCollector collector(column, column.shapes.emplace_back(), 0, row, row + 1);
    if (const arrow::Status read = arrow::VisitArrayInline(array, &collector); !read.ok())
      return absl::InvalidArgumentError(
          absl::StrCat("row ", first_row + row, ", column '", name, "': ", read.message()));
    column.ends.push_back(
        std::visit([](const auto& values) { return std::ssize(values); }, column.values));
  }
  return column;
}

absl::StatusOr<std::unique_ptr<parquet::arrow::FileReader>> OpenParquet(const std::string& path) {
  // With these settings, a large group of rows is read a page at a time.
  parquet::ReaderProperties file_properties;
  file_properties.enable_buffered_stream();
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  properties.set_pre_buffer(false);
  properties.set_batch_size(kParquetBatchRows);
  parquet::arrow::FileReaderBuilder builder;
  ABSL_RETURN_IF_ERROR(Checked(builder.OpenFile(path, /*memory_map=*/false, file_properties)));
  return Checked(builder.properties(properties)->Build());
}

void AppendLeaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const parquet::arrow::SchemaField& child : field.children) AppendLeaves(child, leaves);
}

// Calls `visit` with the name of each entry of a zip file, until it returns false.
absl::Status VisitZip(const std::string& path,
                      absl::FunctionRef<absl::StatusOr<bool>(std::string_view, archive*)> visit) {
  const std::unique_ptr<archive, int (*)(archive*)> zip(archive_read_new(), archive_read_free);
  archive_read_support_format_zip_seekable(zip.get());
  int result = archive_read_open_filename(zip.get(), path.c_str(), /*block_size=*/1 << 16);
  for (archive_entry* entry = nullptr;
       result == ARCHIVE_OK &&
       (result = archive_read_next_header(zip.get(), &entry)) == ARCHIVE_OK;) {
    const char* const name = archive_entry_pathname_utf8(entry);
    ABSL_ASSIGN_OR_RETURN(const bool goes_on, visit(absl::NullSafeStringView(name), zip.get()));
    if (!goes_on) return absl::OkStatus();
  }
  if (result == ARCHIVE_EOF) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("it cannot be read as a zip file: ",
                   absl::NullSafeStringView(archive_error_string(zip.get()))));
}

class Tables final : public TablesAdapter {
  absl::StatusOr<std::string> ReadStart(const std::string& path, size_t bytes) const override {
    ABSL_ASSIGN_OR_RETURN(const auto text, OpenText(path));
    ABSL_ASSIGN_OR_RETURN(const auto start, Checked(text->Read(static_cast<int64_t>(bytes))));
    return start->ToString();
  }

  absl::Status ReadCsv(const std::string& path, const CsvLayout& layout,
                       std::span<const int> columns, TakeChunk take) const override {
    // Arrow refuses a text without rows.
    ABSL_ASSIGN_OR_RETURN(const std::string start, ReadStart(path, layout.body_offset + 1));
    if (start.size() <= layout.body_offset) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const auto text, OpenText(path));
    ABSL_RETURN_IF_ERROR(Checked(text->Advance(static_cast<int64_t>(layout.body_offset))));

    arrow::csv::ReadOptions read{.use_threads = false, .block_size = kMaxCsvRowBytes};
    for (size_t i = 0; i < layout.names.size(); ++i) read.column_names.push_back(absl::StrCat(i));
    const auto numbers = std::make_shared<CsvRowNumbers>(layout);
    const arrow::csv::ParseOptions parse{
        .delimiter = layout.separator,
        .newlines_in_values = true,
        .ignore_empty_lines = false,
        .invalid_row_handler = [numbers](const auto& row) { return numbers->OnInvalidRow(row); }};
    arrow::csv::ConvertOptions convert;
    for (const std::string& name : read.column_names) convert.column_types[name] = arrow::binary();
    const auto reader = arrow::csv::StreamingReader::Make({}, text, read, parse, convert);
    ABSL_RETURN_IF_ERROR(numbers->Explain(reader.status()));
    for (std::shared_ptr<arrow::RecordBatch> batch;;) {
      ABSL_RETURN_IF_ERROR(numbers->Explain((*reader)->ReadNext(&batch)));
      if (batch == nullptr) return absl::OkStatus();
      TableChunk chunk{.row_numbers = std::vector<int64_t>(batch->num_rows())};
      for (int64_t& number : chunk.row_numbers) number = numbers->Next();
      for (const int column : columns) chunk.columns.push_back({TextsOf(*batch->column(column))});
      for (const std::shared_ptr<arrow::Array>& array : batch->columns())
        AddMultilineCells(*array, chunk);
      ABSL_RETURN_IF_ERROR(take(chunk));
    }
  }

  absl::StatusOr<std::vector<std::string>> ParquetColumns(const std::string& path) const override {
    ABSL_ASSIGN_OR_RETURN(const auto file, OpenParquet(path));
    std::vector<std::string> names;
    for (const auto& field : file->manifest().schema_fields) names.push_back(field.field->name());
    return names;
  }

  absl::Status ReadParquet(const std::string& path, std::span<const int> columns,
                           TakeChunk take) const override {
    ABSL_ASSIGN_OR_RETURN(const auto file, OpenParquet(path));
    const auto& fields = file->manifest().schema_fields;
    std::vector<int> groups(file->num_row_groups()), leaves;
    std::iota(groups.begin(), groups.end(), 0);
    for (const int column : std::set(columns.begin(), columns.end()))
      AppendLeaves(fields[column], leaves);
    ABSL_ASSIGN_OR_RETURN(const auto reader, Checked(file->GetRecordBatchReader(groups, leaves)));
    for (int64_t rows = 0;;) {
      ABSL_ASSIGN_OR_RETURN(const auto batch, Checked(reader->Next()));
      if (batch == nullptr) return absl::OkStatus();
      TableChunk chunk{.row_numbers = std::vector<int64_t>(batch->num_rows())};
      for (int64_t& number : chunk.row_numbers) number = ++rows;
      for (const int column : columns) {
        const std::string& name = fields[column].field->name();
        ABSL_ASSIGN_OR_RETURN(
            chunk.columns.emplace_back(),
            NumbersOf(*batch->GetColumnByName(name), name, rows - batch->num_rows() + 1));
      }
      ABSL_RETURN_IF_ERROR(take(chunk));
    }
  }

  absl::StatusOr<std::vector<std::string>> ZipEntries(const std::string& path) const override {
    std::vector<std::string> names;
    ABSL_RETURN_IF_ERROR(VisitZip(path, [&](std::string_view name, archive* /*zip*/) {
      names.emplace_back(name);
      return true;
    }));
    return names;
  }

  absl::StatusOr<std::string> ReadZipEntry(const std::string& path, std::string_view name,
                                           size_t max_bytes) const override {
    std::string contents;
    ABSL_RETURN_IF_ERROR(
        VisitZip(path, [&](std::string_view entry, archive* zip) -> absl::StatusOr<bool> {
          if (entry != name) return true;
          for (std::array<char, 1 << 16> block;;) {
            const la_ssize_t size = archive_read_data(zip, block.data(), block.size());
            if (size < 0)
              return absl::InvalidArgumentError(
                  absl::NullSafeStringView(archive_error_string(zip)));
            if (size == 0) return false;
            if (contents.append(block.data(), size).size() > max_bytes)
              return absl::InvalidArgumentError(absl::StrCat(
                  "it holds more than ", max_bytes, " bytes; divide the data into more files"));
          }
        }));
    return contents;
  }
};

}  // namespace

extern "C" [[gnu::visibility("default")]] const TablesAdapter* TemperAdapter() {
  static const Tables adapter;
  return &adapter;
}

}  // namespace temper
