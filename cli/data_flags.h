#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/flags.h"
#include "runtime/data/table_data.h"

namespace temper {

// The flags that name the examples of `temper train`.
class DataFlags {
 public:
  void Declare(Flags& flags);

  // Reads the examples for the model's inputs, and labels if it `is_classifier`.
  absl::StatusOr<TrainingData> Read(const Graph& model, bool is_classifier, bool with_test_set);

  // The files that Read has read.
  std::vector<std::filesystem::path> files() const;
  // After Read, a line for each input that says which columns of a table feed it.
  const std::string& columns_text() const { return columns_text_; }
  // After Read, the name of each class in their order, or none if the labels are numbers.
  const std::vector<std::string>& class_names() const { return class_names_; }

 private:
  // Replaces each folder by its files, and moves those of a test set to `test_data_`.
  absl::Status FindFiles();
  absl::Status FindArraysIn(const std::string& folder);
  absl::StatusOr<TrainingData> ReadArrays(const Port& input) const;
  absl::StatusOr<TableOptions> OptionsForTables(const Graph& model, bool is_classifier) const;

  std::vector<std::string> data_, test_data_, columns_;
  std::string labels_, test_labels_, label_column_, classes_, decimal_mark_;
  double scale_ = 0;
  std::string columns_text_;
  std::vector<std::string> class_names_;
};

}  // namespace temper
