#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/base/status.h"

namespace temper {

struct TableFiles {
  std::vector<std::string> training;
  std::vector<std::string> test;
};

// Replaces each folder among the paths by its table files, sorted by name. The last word of a name
// that says so decides its part, as in "train-0.parquet" or "DigitsTest.csv". Without `test_paths`,
// the test set is the validation files of the training folders, or else their test files. No file
// of a folder gets into both sets.
absl::StatusOr<TableFiles> FindTableFiles(std::span<const std::string> training_paths,
                                          std::span<const std::string> test_paths);

// Returns the table files in a folder, sorted by name, without hidden ones and editors' lock files.
std::vector<std::string> TableFilesIn(const std::string& folder);

}  // namespace temper
