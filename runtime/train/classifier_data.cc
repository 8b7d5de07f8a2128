#include "runtime/train/classifier_data.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/dataset_examples.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

// Whether the files are NAME and NAME.gz with the same contents, as downloaders leave them.
bool AreFileAndItsArchive(const std::set<std::string>& files) {
  if (files.size() != 2 || *files.begin() + ".gz" != *files.rbegin()) return false;
  const absl::StatusOr<Tensor> plain = ReadDataFile(*files.begin());
  return plain.ok() && plain == ReadDataFile(*files.rbegin());
}

// Returns the examples in the shape that `input` declares for one example. Axes of size 1 may be
// added or dropped, and either side may be flat: images of 28x28 fit an input of 1x28x28, or of
// 784.
absl::StatusOr<Tensor> InShapeOf(const Port& input, const Tensor& examples) {
  if (examples.type().rank() == 0)
    return Invalid("it is a scalar; expected an example in each row");
  if (!input.declared->dims || input.declared->dims->empty()) return examples;
  DeclaredType wanted = *input.declared;
  wanted.dims->front().size = examples.dims()[0];
  const std::optional<Dims> dims = wanted.FixedDims();
  if (!dims) {
    // With open sizes only the rank can be compared, and only a missing channel axis is added.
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

absl::Status CheckExamplesAreFinite(const Tensor& examples) {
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

absl::StatusOr<std::string> FindDataFile(const fs::path& folder, DataPart part) {
  const bool is_test = part == DataPart::kTestExamples || part == DataPart::kTestLabels;
  const bool is_labels = part == DataPart::kLabels || part == DataPart::kTestLabels;
  std::set<std::string> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = absl::AsciiStrToLower(entry.path().filename().string());
    const bool is_of_set =
        is_test ? name.starts_with("t10k") || name.starts_with("test") : name.starts_with("train");
    if (std::error_code ignored; is_of_set && entry.is_regular_file(ignored) &&
                                 absl::StrContains(name, is_labels ? "labels" : "images"))
      found.insert(entry.path());
  }
  if (error && found.empty()) return Invalid(folder.string(), ": ", error.message());
  if (found.size() > 1 && !AreFileAndItsArchive(found))
    return WithReason(Invalid("more than one file could hold the ", is_test ? "test " : "training ",
                              is_labels ? "labels" : "examples", ": ", absl::StrJoin(found, ", ")),
                      reasons::kAmbiguousDataFile);
  return found.empty() ? "" : *found.begin();
}

absl::StatusOr<ExampleSet> ReadLabeledExamples(const Port& input, const std::string& examples,
                                               const std::string& labels, double scale) {
  ABSL_ASSIGN_OR_RETURN(Tensor rows, ReadDataFile(examples));
  ABSL_ASSIGN_OR_RETURN(rows, InContext(InShapeOf(input, rows), examples));
  if (rows.dims()[0] == 0) return Invalid(examples, ": it holds no examples");
  ABSL_RETURN_IF_ERROR(InContext(CheckExamplesAreFinite(rows), examples));
  ABSL_ASSIGN_OR_RETURN(Tensor classes, ReadDataFile(labels));
  ABSL_ASSIGN_OR_RETURN(classes, InContext(AsLabels(classes, rows.dims()[0]), labels));
  if (scale == 0)
    scale = rows.dtype() == DType::kUint8 && IsFloat(input.declared->dtype) ? 1.0 / 255 : 1;
  ExampleSet set{.origin = {{"scale", absl::StrFormat("%.7g", scale)}},
                 .largest_label = std::ranges::max(classes.data<int64_t>())};
  ABSL_ASSIGN_OR_RETURN(set.origin["data"], DigestOf(rows));
  ABSL_ASSIGN_OR_RETURN(set.origin["labels"], DigestOf(classes));
  ABSL_ASSIGN_OR_RETURN(
      set.examples,
      ExamplesOf({{input.name, {rows, input.declared->dtype, scale}}, {kLabelsInput, {classes}}}));
  return set;
}

}  // namespace temper
