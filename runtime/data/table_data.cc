#include "runtime/data/table_data.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "runtime/base/limits.h"
#include "runtime/data/class_names.h"
#include "runtime/data/csv_header.h"
#include "runtime/data/spooled_input.h"
#include "runtime/formats/npy.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

enum class TableFormat : uint8_t { kCsv, kParquet, kNpz };

std::optional<TableFormat> TableFormatOf(const std::filesystem::path& path) {
  const std::string name = absl::AsciiStrToLower(path.filename().string());
  const std::string_view unzipped = absl::StripSuffix(name, ".gz");
  if (unzipped.ends_with(".csv") || unzipped.ends_with(".tsv")) return TableFormat::kCsv;
  if (name.ends_with(".parquet")) return TableFormat::kParquet;
  if (name.ends_with(".npz")) return TableFormat::kNpz;
  return std::nullopt;
}

class SpooledExamples final : public ExampleSource {
 public:
  int64_t size() const override { return inputs[0].second.size(); }

  absl::StatusOr<TensorMap> Gather(std::span<const int64_t> rows,
                                   Allocator* allocator) const override {
    TensorMap batch;
    for (const auto& [name, input] : inputs) {
      ABSL_ASSIGN_OR_RETURN(batch[name], input.Gather(rows, allocator));
    }
    return batch;
  }

  std::vector<std::pair<std::string, SpooledInput>> inputs;
};

using CellTexts = std::vector<std::string_view>;

bool IsBlankRow(const TableChunk& chunk, size_t row) {
  return std::ranges::all_of(chunk.columns, [&](const TableColumn& column) {
    const auto* const texts = std::get_if<CellTexts>(&column.values);
    return texts != nullptr && absl::StripAsciiWhitespace((*texts)[row]).empty();
  });
}

std::optional<char> FindDecimalMark(const TableChunk& chunk) {
  for (size_t row = 0; row < chunk.row_numbers.size(); ++row) {
    for (const TableColumn& column : chunk.columns) {
      if (const auto mark = DecimalMarkOf(std::get<CellTexts>(column.values)[row])) return mark;
    }
  }
  return std::nullopt;
}

// A quote that is never closed makes one cell of the rows that follow it.
absl::Status CheckNoRowIsSwallowed(const TableChunk& chunk, const CsvLayout& layout) {
  for (const auto& [row, cell] : chunk.multiline_cells) {
    if (cell.starts_with('[') ||
        std::cmp_less(std::ranges::count(cell, layout.separator) + 1, layout.names.size()))
      continue;
    std::vector<CellNumber> numbers;
    for (const std::string_view part :
         absl::StrSplit(cell, absl::ByAnyChar(std::string{layout.separator, '\r', '\n'}))) {
      if (!ParseCell(part, '.', numbers).ok()) ParseCell(part, ',', numbers).IgnoreError();
    }
    if (numbers.size() >= chunk.columns.size())
      return Invalid("row ", chunk.row_numbers[row],
                     " has a quote that runs on over further rows; close it, or remove it");
  }
  return absl::OkStatus();
}

// Adds a remedy to an error about the cells of an input.
absl::Status WithRemedy(const absl::Status& error, const TableInput& input) {
  if (!absl::IsInvalidArgument(error) || !input.is_matched_by_default) return error;
  return Invalid(error.message(),
                 input.name == kLabelsInput
                     ? "; labels are all whole numbers from 0 on, or in CSV files all names, and "
                       "--label-column names their column"
                     : "; if these are the wrong columns, name others with --columns");
}

absl::Status AppendCell(const TableColumn& column, size_t row, std::optional<char> mark,
                        std::vector<CellNumber>& numbers) {
  if (const auto* const texts = std::get_if<CellTexts>(&column.values))
    return ParseCell((*texts)[row], mark, numbers);
  const size_t begin = column.ends.empty() || row == 0 ? row : column.ends[row - 1];
  const size_t end = column.ends.empty() ? row + 1 : column.ends[row];
  const auto* const reals = std::get_if<std::vector<double>>(&column.values);
  for (size_t i = begin; i < end; ++i) {
    if (reals != nullptr && std::isnan((*reals)[i])) return Invalid("a number is missing");
    numbers.push_back(reals != nullptr ? CellNumber((*reals)[i])
                                       : std::get<std::vector<int64_t>>(column.values)[i]);
  }
  return absl::OkStatus();
}

absl::Status AppendClass(const TableColumn& column, size_t row, std::span<const std::string> names,
                         std::vector<CellNumber>& numbers) {
  ABSL_ASSIGN_OR_RETURN(const int64_t index,
                        ClassNamedBy(std::get<CellTexts>(column.values)[row], names));
  numbers.emplace_back(index);
  return absl::OkStatus();
}

// Returns the names of the classes, or none if the labels must be numbers.
absl::StatusOr<std::vector<std::string>> ClassNamesFor(std::span<const std::string> files,
                                                       const TableReaders& readers,
                                                       const TableOptions& options) {
  if (options.class_names) return *options.class_names;
  const auto is_csv = [](const std::string& file) {
    return TableFormatOf(file) == TableFormat::kCsv;
  };
  if (std::ranges::count(options.inputs, kLabelsInput, &TableInput::name) == 0 ||
      !std::ranges::all_of(files, is_csv))
    return std::vector<std::string>();
  return FindClassNames(files, readers, options.inputs);
}

absl::Status AppendArrayRow(const Tensor& array, int64_t row, std::vector<CellNumber>& numbers) {
  const int64_t length = array.type().Extent(1, array.type().rank());
  ABSL_ASSIGN_OR_RETURN(const Tensor part, array.View({length}, row * length));
  if (IsFloat(array.dtype()) || array.dtype() == DType::kUint64) {
    for (const double real : ToDoubles(part)) numbers.emplace_back(real);
  } else {
    for (const int64_t integer : ToInt64s(part)) numbers.emplace_back(integer);
  }
  return absl::OkStatus();
}

// Adds the rows of one file after another to the examples.
class TableSpooler {
 public:
  TableSpooler(const TableReaders& readers, TableOptions& options,
               std::vector<std::string> class_names)
      : readers_(readers), options_(options), class_names_(std::move(class_names)) {}

  absl::Status Begin() {
    for (const TableInput& input : options_.inputs) {
      ABSL_ASSIGN_OR_RETURN(SpooledInput spooled,
                            InContext(SpooledInput::Create(input.type, input.padding),
                                      absl::StrCat("input '", input.name, "'")));
      examples_->inputs.emplace_back(input.name, std::move(spooled));
    }
    return absl::OkStatus();
  }

  absl::Status AddFile(const std::string& path) {
    const std::optional<TableFormat> format = TableFormatOf(path);
    if (!format) return Invalid("expected a .csv, .tsv, .parquet or .npz file");
    if (format == TableFormat::kCsv) return AddCsv(path);
    return format == TableFormat::kParquet ? AddParquet(path) : AddNpz(path);
  }

  absl::StatusOr<ExampleSet> Finish() {
    ExampleSet set{
        .examples = examples_, .largest_label = largest_label_, .class_names = class_names_};
    for (auto& [name, input] : examples_->inputs) {
      ABSL_RETURN_IF_ERROR(input.Finish());
      std::string& digests = set.origin[name == kLabelsInput ? "labels" : "data"];
      absl::StrAppend(&digests, digests.empty() ? "" : "; ", input.Digest());
    }
    return set;
  }

 private:
  absl::StatusOr<std::vector<int>> Select(std::span<const std::string> names) {
    ABSL_RETURN_IF_ERROR(MatchColumns(names, options_.inputs));
    return FindColumns(names, options_.inputs);
  }

  // Does the same for a format that holds no texts.
  absl::StatusOr<std::vector<int>> SelectNumbers(std::span<const std::string> names) {
    ABSL_ASSIGN_OR_RETURN(std::vector<int> columns, Select(names));
    if (class_names_.empty()) return columns;
    return Invalid("the training set's labels are names, which only a CSV file can give");
  }

  absl::Status AddCsv(const std::string& path) {
    ABSL_ASSIGN_OR_RETURN(const CsvLayout layout, ReadCsvHeader(path, readers_, options_.inputs));
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns, Select(layout.names));
    std::optional<char> mark = options_.decimal_mark;
    return readers_.ReadCsv(path, layout, columns, [&](const TableChunk& chunk) -> absl::Status {
      ABSL_RETURN_IF_ERROR(CheckNoRowIsSwallowed(chunk, layout));
      if (!mark) mark = FindDecimalMark(chunk);
      // Between commas, "1.234" is a fraction unless another cell says otherwise.
      const auto has_comma = [](const TableColumn& column) {
        return std::ranges::any_of(std::get<CellTexts>(column.values), [](std::string_view text) {
          return absl::StrContains(text, ',') && !absl::StrContains(text, '[');
        });
      };
      if (!mark && layout.separator == ',' && std::ranges::none_of(chunk.columns, has_comma))
        mark = '.';
      return AddChunk(chunk, mark);
    });
  }

  absl::Status AddParquet(const std::string& path) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> names, readers_.ParquetColumns(path));
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns, SelectNumbers(names));
    return readers_.ReadParquet(path, columns,
                                [&](const TableChunk& chunk) { return AddChunk(chunk, '.'); });
  }

  absl::Status AddChunk(const TableChunk& chunk, std::optional<char> mark) {
    for (size_t row = 0; row < chunk.row_numbers.size(); ++row) {
      if (IsBlankRow(chunk, row)) continue;
      for (size_t input = 0, first_column = 0; input < options_.inputs.size(); ++input) {
        ABSL_RETURN_IF_ERROR(
            WithRemedy(AddCells(input, chunk, row, first_column, mark), options_.inputs[input]));
        first_column += options_.inputs[input].columns.size();
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddCells(size_t input, const TableChunk& chunk, size_t row, size_t first_column,
                        std::optional<char> mark) {
    const std::vector<std::string>& names = options_.inputs[input].columns;
    const bool has_class_names =
        !class_names_.empty() && options_.inputs[input].name == kLabelsInput;
    numbers_.clear();
    for (size_t i = 0; i < names.size(); ++i) {
      const TableColumn& column = chunk.columns[first_column + i];
      const absl::Status read = has_class_names ? AppendClass(column, row, class_names_, numbers_)
                                                : AppendCell(column, row, mark, numbers_);
      if (!read.ok())
        return InContext(read,
                         absl::StrCat("row ", chunk.row_numbers[row], ", column '", names[i], "'"));
    }
    std::optional<DimSpan> shape;
    if (const auto& shapes = chunk.columns[first_column].shapes;
        names.size() == 1 && !shapes.empty() && shapes[row].size() > 1)
      shape = shapes[row];
    return AddExample(input, chunk.row_numbers[row], shape, 1);
  }

  // The arrays of one input are in memory at a time.
  absl::Status AddNpz(const std::string& path) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> entries, readers_.ZipEntries(path));
    std::vector<std::string> names;
    names.reserve(entries.size());
    for (const std::string& entry : entries) names.emplace_back(absl::StripSuffix(entry, ".npy"));
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns, SelectNumbers(names));
    std::optional<int64_t> rows;
    auto column = columns.begin();
    for (size_t input = 0; input < options_.inputs.size(); ++input) {
      std::vector<Tensor> arrays;
      for (const std::string& name : options_.inputs[input].columns) {
        absl::StatusOr<Tensor> array = InContext(ReadArray(path, entries[*column++], rows),
                                                 absl::StrCat("array '", name, "'"));
        ABSL_RETURN_IF_ERROR(WithRemedy(array.status(), options_.inputs[input]));
        arrays.push_back(*std::move(array));
      }
      ABSL_RETURN_IF_ERROR(WithRemedy(AddArrays(input, arrays), options_.inputs[input]));
    }
    return absl::OkStatus();
  }

  // `rows` is the length of the file's earlier arrays.
  absl::StatusOr<Tensor> ReadArray(const std::string& path, const std::string& entry,
                                   std::optional<int64_t>& rows) const {
    ABSL_ASSIGN_OR_RETURN(const std::string bytes,
                          readers_.ReadZipEntry(path, entry, kMaxUnzippedBytes));
    ABSL_ASSIGN_OR_RETURN(Tensor array, ParseNpy(bytes));
    if (array.type().rank() == 0) return Invalid("it is a scalar; expected an example in each row");
    if (rows.value_or(array.dims()[0]) != array.dims()[0])
      return Invalid("it has ", array.dims()[0], " rows, but an earlier array has ", *rows);
    rows = array.dims()[0];
    return array;
  }

  absl::Status AddArrays(size_t input, std::span<const Tensor> arrays) {
    std::optional<DimSpan> shape;
    if (arrays.size() == 1) shape = DimSpan(arrays[0].dims()).subspan(1);
    const double default_scale = shape && arrays[0].dtype() == DType::kUint8 ? 1.0 / 255 : 1;
    for (int64_t row = 0; row < arrays[0].dims()[0]; ++row) {
      numbers_.clear();
      for (const Tensor& array : arrays) ABSL_RETURN_IF_ERROR(AppendArrayRow(array, row, numbers_));
      ABSL_RETURN_IF_ERROR(AddExample(input, row + 1, shape, default_scale));
    }
    return absl::OkStatus();
  }

  // Adds `numbers_` to an input.
  absl::Status AddExample(size_t index, int64_t row_number, std::optional<DimSpan> shape,
                          double default_scale) {
    const TableInput& input = options_.inputs[index];
    const double scale = options_.scale != 0 && index == 0 ? options_.scale : default_scale;
    absl::Status added = examples_->inputs[index].second.Add(numbers_, shape, scale);
    if (added.ok() && input.name == kLabelsInput) {
      const int64_t label =
          std::visit([](auto number) { return static_cast<int64_t>(number); }, numbers_[0]);
      largest_label_ = std::max(largest_label_, label);
      if (label < 0) added = Invalid("the label is ", label, ", which is negative");
    }
    if (added.ok()) return added;
    return InContext(added, absl::StrCat("row ", row_number, ", ", DescribeColumns(input.columns)));
  }

  const TableReaders& readers_;
  TableOptions& options_;
  const std::vector<std::string> class_names_;
  const std::shared_ptr<SpooledExamples> examples_ = std::make_shared<SpooledExamples>();
  int64_t largest_label_ = -1;
  std::vector<CellNumber> numbers_;
};

}  // namespace

bool IsTableFile(const std::filesystem::path& path) { return TableFormatOf(path).has_value(); }

absl::StatusOr<ExampleSet> ReadTables(std::span<const std::string> files,
                                      const TableReaders& readers, TableOptions& options) {
  if (options.inputs.empty() || files.empty()) return Invalid("there is no input, or no file");
  if (options.scale != 0 && !IsFloat(options.inputs[0].type.dtype))
    return Invalid("a scale has no use, since the first input, '", options.inputs[0].name,
                   "', takes integers");
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> class_names,
                        ClassNamesFor(files, readers, options));
  TableSpooler spooler(readers, options, std::move(class_names));
  ABSL_RETURN_IF_ERROR(spooler.Begin());
  for (const std::string& file : files)
    ABSL_RETURN_IF_ERROR(InContext(spooler.AddFile(file), file));
  ABSL_ASSIGN_OR_RETURN(ExampleSet set, spooler.Finish());
  if (set.examples->size() == 0) return Invalid(files[0], ": it holds no examples");
  return set;
}

}  // namespace temper
