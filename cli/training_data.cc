#include "cli/training_data.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"

#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/data_file.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

// Whether the files are NAME and NAME.gz with the same contents, as downloaders leave them.
bool AreFileAndItsArchive(const std::set<std::string>& files) {
  if (files.size() != 2 || *files.begin() + ".gz" != *files.rbegin()) return false;
  const absl::StatusOr<Tensor> plain = ReadDataFile(*files.begin());
  return plain.ok() && plain == ReadDataFile(*files.rbegin());
}

// The one file whose name has one of the prefixes and `part`. Empty if there is none.
absl::StatusOr<std::string> FindFile(const fs::path& folder,
                                     std::initializer_list<std::string_view> prefixes,
                                     std::string_view part, std::string_view flag) {
  std::set<std::string> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = absl::AsciiStrToLower(entry.path().filename().string());
    const auto begins = [&](std::string_view prefix) { return name.starts_with(prefix); };
    if (std::error_code ignored; entry.is_regular_file(ignored) && absl::StrContains(name, part) &&
                                 std::ranges::any_of(prefixes, begins))
      found.insert(entry.path());
  }
  if (error && found.empty()) return Invalid(folder.string(), ": ", error.message());
  if (found.size() > 1 && !AreFileAndItsArchive(found))
    return Invalid("more than one file could be meant for ", flag, ": ", absl::StrJoin(found, ", "),
                   "; name one with ", flag, ", or move the others away");
  return found.empty() ? "" : *found.begin();
}

// Images of 28x28 also fit an input of 1x28x28, or of 784.
absl::StatusOr<Tensor> InShapeOf(const Port& input, const Tensor& examples) {
  if (examples.type().rank() == 0)
    return Invalid("it is a scalar; expected an example in each row");
  if (!input.declared->dims || input.declared->dims->empty()) return examples;
  DeclaredType wanted = *input.declared;
  wanted.dims->front().size = examples.dims()[0];
  const std::optional<Dims> dims = wanted.FixedDims();
  if (!dims) {
    Dims with_channel = examples.dims();
    with_channel.insert(with_channel.begin() + 1, 1);
    return with_channel.size() == wanted.dims->size() ? examples.View(with_channel) : examples;
  }
  const auto without_ones = [](Dims sizes) {
    sizes.erase(std::remove(sizes.begin() + 1, sizes.end(), 1), sizes.end());
    return sizes;
  };
  const Dims ours = without_ones(*dims), theirs = without_ones(examples.dims());
  absl::StatusOr<Tensor> view = examples.View(*dims);
  if (view.ok() && view->elements() == examples.elements() &&
      (ours == theirs || ours.size() == 2 || theirs.size() == 2))
    return view;
  return Invalid("it holds ", examples.type().ToString(), ", whose rows do not fit the input ",
                 input.declared->ToString());
}

absl::Status CheckFinite(const Tensor& examples) {
  std::vector<double> row(examples.type().Extent(1, examples.type().rank()));
  const size_t bytes = row.size() * SizeOf(examples.dtype());
  for (int64_t i = 0; IsFloat(examples.dtype()) && i < examples.dims()[0]; ++i) {
    Widen<double>(examples.dtype(), examples.bytes().data() + i * bytes, row);
    for (const double value : row) {
      if (!std::isfinite(value)) return Invalid("example ", i, " holds ", value);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> AsLabels(const Tensor& labels, int64_t examples) {
  if (labels.elements() != examples)
    return Invalid("it holds ", labels.type().ToString(), "; expected one label for each of ",
                   examples, " examples");
  const std::vector<double> classes = ToDoubles(labels);
  for (const double label : classes) {
    if (!(label >= 0) || label != std::floor(label))
      return Invalid("it has the label ", label, "; expected whole numbers from 0 on");
  }
  return FromDoubles(TensorType::Make(DType::kInt64, {examples}).value(), classes);
}

}  // namespace

void DataFlags::Declare(Flags& flags) {
  flags.Text("--data", data_,
             "The examples: a .npy or IDX file, or a folder of files named as MNIST's");
  flags.Text("--labels", labels_, "The class of each example, unless --data is a folder");
  flags.Text("--test-data", test_data_, "Examples on which to measure the accuracy");
  flags.Text("--test-labels", test_labels_, "Their classes");
  flags.Real("--scale", scale_,
             "A factor for the examples; by default 1/255 for bytes that feed a float input");
}

absl::StatusOr<Dataset> DataFlags::ReadSet(const Port& input, const std::string& examples,
                                           const std::string& labels) const {
  ABSL_ASSIGN_OR_RETURN(Tensor rows, ReadDataFile(examples));
  ABSL_ASSIGN_OR_RETURN(rows, InContext(InShapeOf(input, rows), examples));
  if (rows.dims()[0] == 0) return Invalid(examples, ": it holds no examples");
  ABSL_RETURN_IF_ERROR(InContext(CheckFinite(rows), examples));
  ABSL_ASSIGN_OR_RETURN(Tensor classes, ReadDataFile(labels));
  ABSL_ASSIGN_OR_RETURN(classes, InContext(AsLabels(classes, rows.dims()[0]), labels));
  const double usual =
      rows.dtype() == DType::kUint8 && IsFloat(input.declared->dtype) ? 1.0 / 255 : 1;
  return Dataset{{input.name, {rows, input.declared->dtype, scale_ != 0 ? scale_ : usual}},
                 {kLabels, {classes}}};
}

absl::StatusOr<DataFlags::Sets> DataFlags::Read(const Port& input) const {
  if (data_.empty()) return Invalid("--data is required");
  DataFlags files = *this;
  if (std::error_code error; fs::is_directory(data_, error)) {
    ABSL_ASSIGN_OR_RETURN(files.data_, FindFile(data_, {"train"}, "images", "--data"));
    if (labels_.empty()) {
      ABSL_ASSIGN_OR_RETURN(files.labels_, FindFile(data_, {"train"}, "labels", "--labels"));
    }
    if (files.data_.empty() || files.labels_.empty())
      return Invalid(data_, ": expected files named train*images* and train*labels*");
    if (test_data_.empty()) {
      ABSL_ASSIGN_OR_RETURN(files.test_data_,
                            FindFile(data_, {"t10k", "test"}, "images", "--test-data"));
    }
    if (test_labels_.empty()) {
      ABSL_ASSIGN_OR_RETURN(files.test_labels_,
                            FindFile(data_, {"t10k", "test"}, "labels", "--test-labels"));
    }
  }
  if (files.labels_.empty()) return Invalid(data_, " is no folder, so --labels is required");
  if (files.test_data_.empty() != files.test_labels_.empty())
    return Invalid("a test set needs both --test-data and --test-labels");
  Sets sets{.files = {files.data_, files.labels_}};
  ABSL_ASSIGN_OR_RETURN(sets.training, ReadSet(input, files.data_, files.labels_));
  if (files.test_data_.empty()) return sets;
  sets.files.insert(sets.files.end(), {files.test_data_, files.test_labels_});
  ABSL_ASSIGN_OR_RETURN(sets.test, ReadSet(input, files.test_data_, files.test_labels_));
  return sets;
}

}  // namespace temper
