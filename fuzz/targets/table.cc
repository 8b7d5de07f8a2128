// Feeds raw bytes to all that Temper itself does with a CSV file or the arrays of an .npz file:
// finding the header, matching columns, reading numbers and spooling examples. A plain splitter
// stands in for Arrow and libarchive. Examples that it accepts must read back the same from a clean
// file.

#include <numeric>

#include "absl/strings/str_format.h"

#include "fuzz/targets/support/libfuzzer.h"
#include "repro/oracles/text_tables.h"
#include "runtime/data/table_data.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

absl::StatusOr<TensorMap> ReadAllExamples(std::string_view bytes, const std::string& file,
                                          DType dtype) {
  TableOptions options{.inputs = {{"x", {dtype, std::vector<DeclaredDim>(2)}}, LabelsInput("")}};
  ABSL_ASSIGN_OR_RETURN(const ExampleSet set, ReadTables({&file, 1}, TextTables(bytes), options));
  std::vector<int64_t> rows(set.examples->size());
  std::iota(rows.begin(), rows.end(), 0);
  return set.examples->Gather(rows, nullptr);
}

std::string CleanCsv(const TensorMap& examples) {
  const Tensor& x = examples.at("x");
  const std::vector<double> reals = ToDoubles(x);
  const std::vector<int64_t> integers = ToInt64s(x);
  std::string text = "x,label\n";
  for (int64_t index = 0; const int64_t label : ToInt64s(examples.at(kLabelsInput))) {
    text += '[';
    for (int64_t i = 0; i < x.dims()[1]; ++i, ++index)
      text += IsFloat(x.dtype()) ? absl::StrFormat("%.17e ", reals[index])
                                 : absl::StrCat(integers[index], " ");
    absl::StrAppend(&text, "],", label, "\n");
  }
  return text;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) { return SetDefaultFlags(argc, argv); }

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes = InputText(data, size);
  const DType dtype = size % 2 == 0 ? DType::kFloat32 : kAllDTypes[size / 2 % kAllDTypes.size()];
  const absl::StatusOr<TensorMap> examples =
      ReadAllExamples(bytes, bytes.starts_with("\x93NUMPY") ? "a.npz" : "a.csv", dtype);
  if (!examples.ok() && !IsBadInput(examples.status()))
    Fail({"internal-error: table", examples.status().ToString()});
  if (examples.ok() && ReadAllExamples(CleanCsv(*examples), "a.csv", dtype) != examples)
    Fail({"round-trip: table", CleanCsv(*examples)});
  return 0;
}

}  // namespace temper
