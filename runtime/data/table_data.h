#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/data/column_match.h"
#include "runtime/data/table_readers.h"
#include "runtime/train/example_set.h"

// Reads examples from CSV, Parquet and .npz files. The files are streamed once, which checks every
// row before any training, and their numbers go to temporary files. So the examples can be shuffled
// across all files, memory does not grow with their number, and a position in the data means the
// same however they are spread over files.
namespace temper {

// Returns whether the name is that of a .csv, .tsv, .parquet or .npz file. The first two may be
// gzipped.
bool IsTableFile(const std::filesystem::path& path);

struct TableOptions {
  std::vector<TableInput> inputs;
  // A factor for the first input, which must then take floats, or 0. Without one, the bytes of an
  // .npz file that feed floats are divided by 255, as those of a .npy file are.
  double scale = 0;
  // The decimal mark of CSV files. By default each file's own numbers decide it.
  std::optional<char> decimal_mark;
  // The sorted names of the classes, such as those of the training set. By default the files' own
  // labels decide them, which takes a further pass over the files if those are names.
  std::optional<std::vector<std::string>> class_names;
};

// Reads `files` in their order, and fills in the columns of each input. The first file decides
// those, and the others must have them too. An error names the file, the row and the column.
absl::StatusOr<ExampleSet> ReadTables(std::span<const std::string> files,
                                      const TableReaders& readers, TableOptions& options);

}  // namespace temper
