#include "cli/data_flags.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"

#include "cli/adapter_loader.h"
#include "runtime/data/csv_header.h"
#include "runtime/data/table_files.h"
#include "runtime/train/classifier_data.h"

namespace temper {
namespace {

constexpr auto kDecimalMarks = std::to_array<std::string_view>({"point", "comma"});

bool IsFolder(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_directory(path, error);
}

// Whether the folder's examples are in files named as MNIST's, even if it holds tables too. Several
// files that could be its labels count as such.
bool HoldsArrays(const std::string& folder) {
  const absl::StatusOr<std::string> labels = FindDataFile(folder, DataPart::kLabels);
  return TableFilesIn(folder).empty() || !labels.ok() ||
         (!labels->empty() && !IsTableFile(*labels));
}

std::string DescribeFiles(std::span<const std::string> files) {
  constexpr size_t kListed = 4;
  if (files.size() <= kListed) return absl::StrJoin(files, ", ");
  return absl::StrCat(files.size(), " files, ", files.front(), " to ", files.back());
}

std::string DescribeClasses(std::span<const std::string> names) {
  constexpr size_t kListed = 20;
  std::vector<std::string> entries;
  for (const std::string& name : names.first(std::min(names.size(), kListed)))
    entries.push_back(absl::StrCat(entries.size(), " '", absl::Utf8SafeCHexEscape(name), "'"));
  if (names.size() > kListed) entries.emplace_back("... (--json lists all)");
  return absl::StrJoin(entries, ", ");
}

}  // namespace

void DataFlags::Declare(Flags& flags) {
  flags.Repeated(
      "--data", data_,
      "The examples: a .csv, .parquet, .npz, .npy or IDX file, or a folder of such files");
  flags.Text("--labels", labels_, "For a .npy or IDX file: the class of each example");
  flags.Repeated("--test-data", test_data_, "Examples on which to measure the result");
  flags.Text("--test-labels", test_labels_,
             "For a .npy or IDX file: the class of each test example");
  flags.Text("--label-column", label_column_,
             "The column with the classes; by default label, labels, target, class or y");
  flags.Text("--classes", classes_,
             "A,B,C names all classes of a CSV file, if its labels lack some");
  flags.Repeated("--columns", columns_,
                 "INPUT=A,B feeds an input from these columns; by default from that of its name, "
                 "or from all others");
  flags.Choice("--decimal-mark", decimal_mark_, kDecimalMarks,
               "That of CSV files; by default their numbers tell");
  flags.Real("--scale", scale_,
             "A factor for the first input; by default 1/255 for arrays of bytes that feed floats");
}

absl::Status DataFlags::FindArraysIn(const std::string& folder) {
  std::string examples, test_examples = test_data_.empty() ? "" : test_data_[0];
  for (const auto& [part, flag, file] :
       {std::tuple(DataPart::kExamples, "--data", &examples),
        std::tuple(DataPart::kLabels, "--labels", &labels_),
        std::tuple(DataPart::kTestExamples, "--test-data", &test_examples),
        std::tuple(DataPart::kTestLabels, "--test-labels", &test_labels_)}) {
    if (!file->empty()) continue;
    const absl::StatusOr<std::string> found = FindDataFile(folder, part);
    if (HasReason(found.status(), reasons::kAmbiguousDataFile))
      return Invalid(found.status().message(), "; name one with ", flag,
                     ", or move the others away");
    ABSL_ASSIGN_OR_RETURN(*file, found);
  }
  if (examples.empty() || labels_.empty())
    return Invalid(
        folder,
        ": expected files named train*images* and train*labels*, or .csv, .parquet or .npz files");
  data_ = {examples};
  if (test_data_.empty() && !test_examples.empty()) test_data_ = {test_examples};
  return absl::OkStatus();
}

absl::Status DataFlags::FindFiles() {
  if (data_.empty()) return Invalid("--data is required");
  if (data_.size() == 1 && IsFolder(data_[0]) && HoldsArrays(data_[0]))
    return FindArraysIn(std::string(data_[0]));
  ABSL_ASSIGN_OR_RETURN(TableFiles found, FindTableFiles(data_, test_data_));
  data_ = std::move(found.training);
  test_data_ = std::move(found.test);
  return absl::OkStatus();
}

absl::StatusOr<TrainingData> DataFlags::ReadArrays(const Port& input) const {
  if (data_.size() > 1 || test_data_.size() > 1)
    return Invalid("only .csv, .parquet and .npz files can be combined, not ", data_[0]);
  if (!columns_.empty() || !label_column_.empty() || !classes_.empty())
    return Invalid(data_[0], " has no named columns");
  if (labels_.empty()) return Invalid(data_[0], " is no folder, so --labels is required");
  if (test_data_.empty() != test_labels_.empty())
    return Invalid("a test set needs both --test-data and --test-labels");
  TrainingData data;
  ABSL_ASSIGN_OR_RETURN(data.training, ReadLabeledExamples(input, data_[0], labels_, scale_));
  if (test_data_.empty()) return data;
  ABSL_ASSIGN_OR_RETURN(data.test, ReadLabeledExamples(input, test_data_[0], test_labels_, scale_));
  return data;
}

absl::StatusOr<TableOptions> DataFlags::OptionsForTables(const Graph& model,
                                                         bool is_classifier) const {
  if (!labels_.empty() || !test_labels_.empty())
    return Invalid("the labels of ", data_[0],
                   " are one of its columns; name that with --label-column");
  if (!is_classifier && !label_column_.empty())
    return Invalid(
        "the model has a loss of its own, so its labels are an input; name their column with "
        "--columns");
  TableOptions options{.inputs = TableInputsOf(model), .scale = scale_};
  if (!decimal_mark_.empty()) options.decimal_mark = decimal_mark_ == "point" ? '.' : ',';
  for (const std::string& argument : columns_) {
    const auto input = std::ranges::find_if(options.inputs, [&](const TableInput& candidate) {
      return argument.starts_with(candidate.name + "=");
    });
    if (input == options.inputs.end())
      return Invalid("--columns is '", argument,
                     "'; expected an input of the model, '=' and its columns");
    std::string_view names = std::string_view(argument).substr(input->name.size() + 1);
    for (std::string& name : TakeCsvRow(names, ',')) input->columns.push_back(std::move(name));
  }
  if (is_classifier) options.inputs.push_back(LabelsInput(label_column_));
  if (std::string_view listed = classes_; !listed.empty()) {
    const std::vector<std::string> names = TakeCsvRow(listed, ',');
    const std::set<std::string> sorted(names.begin(), names.end());
    if (!is_classifier || sorted.size() != names.size() || sorted.contains(""))
      return Invalid("--classes is '", classes_,
                     "'; expected the distinct classes of a classifier");
    options.class_names.emplace(sorted.begin(), sorted.end());
  }
  return options;
}

absl::StatusOr<TrainingData> DataFlags::Read(const Graph& model, bool is_classifier,
                                             bool with_test_set) {
  const std::span<const Port> inputs = model.inputs;
  const bool was_test_set_named = !test_data_.empty();
  ABSL_RETURN_IF_ERROR(FindFiles());
  if (!with_test_set) {
    test_data_.clear();
    test_labels_.clear();
  }
  if (!IsTableFile(data_[0])) {
    if (inputs.size() == 1 && is_classifier) return ReadArrays(inputs[0]);
    return Invalid("the model has ", inputs.size(), " inputs",
                   is_classifier ? "" : " and a loss of its own",
                   ", so its examples must be in .csv, .parquet or .npz files");
  }
  ABSL_ASSIGN_OR_RETURN(TableOptions options, OptionsForTables(model, is_classifier));
  ABSL_ASSIGN_OR_RETURN(const TablesAdapter* const readers,
                        LoadAdapter<TablesAdapter>("reading " + data_[0]));
  TrainingData data;
  ABSL_ASSIGN_OR_RETURN(data.training, ReadTables(data_, *readers, options));
  absl::StrAppend(&columns_text_, "reads: ", data.training.examples->size(), " examples from ",
                  DescribeFiles(data_), "\n");
  for (const TableInput& input : options.inputs) {
    absl::StrAppend(&columns_text_,
                    "feeds: ", input.name == kLabelsInput ? "the labels" : input.name, " from ",
                    DescribeColumns(input.columns), "\n");
  }
  options.class_names = class_names_ = data.training.class_names;
  if (!class_names_.empty())
    absl::StrAppend(&columns_text_, "classes: ", DescribeClasses(class_names_), "\n");
  if (test_data_.empty()) return data;
  absl::StatusOr<ExampleSet> test = ReadTables(test_data_, *readers, options);
  // A competition's test set has no labels.
  if (!was_test_set_named && HasReason(test.status(), reasons::kMissingColumn)) {
    absl::StrAppend(&columns_text_, "tests: nothing, because of ", test.status().message(), "\n");
    return data;
  }
  ABSL_ASSIGN_OR_RETURN(data.test, std::move(test));
  absl::StrAppend(&columns_text_, "tests: ", data.test.examples->size(), " examples from ",
                  DescribeFiles(test_data_), "\n");
  return data;
}

std::vector<std::filesystem::path> DataFlags::files() const {
  std::vector<std::filesystem::path> all(data_.begin(), data_.end());
  all.insert(all.end(), test_data_.begin(), test_data_.end());
  for (const std::string& labels : {labels_, test_labels_}) {
    if (!labels.empty()) all.emplace_back(labels);
  }
  return all;
}

}  // namespace temper
