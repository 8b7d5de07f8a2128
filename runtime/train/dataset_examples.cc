#include "runtime/train/dataset_examples.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/tensor/convert.h"
#include "runtime/tensor/on_host.h"

namespace temper {
namespace {

class DatasetExamples final : public ExampleSource {
 public:
  DatasetExamples(Dataset dataset, int64_t examples)
      : dataset_(std::move(dataset)), examples_(examples) {}

  int64_t size() const override { return examples_; }

  absl::StatusOr<TensorMap> Gather(std::span<const int64_t> rows,
                                   Allocator* allocator) const override {
    TensorMap batch;
    for (const auto& [name, column] : dataset_) {
      Dims dims = column.rows.dims();
      dims[0] = std::ssize(rows);
      ABSL_ASSIGN_OR_RETURN(
          const TensorType type,
          TensorType::Make(column.as.value_or(column.rows.dtype()), std::move(dims)));
      ABSL_ASSIGN_OR_RETURN(batch[name], Tensor::Allocate(type, allocator));
      const size_t row_bytes = column.rows.bytes().size() / examples_;
      const bool converts = type.dtype() != column.rows.dtype() || column.scale != 1;
      std::vector<double> wide(converts ? type.Extent(1, type.rank()) : 0);
      std::byte* next = batch[name].mutable_bytes().data();
      for (const int64_t index : rows) {
        std::byte* const target = std::exchange(next, next + type.bytes() / type.dim(0));
        const std::span<const std::byte> row =
            column.rows.bytes().subspan(index * row_bytes, row_bytes);
        if (!converts) {
          std::ranges::copy(row, target);
          continue;
        }
        Widen<double>(column.rows.dtype(), row.data(), wide);
        for (double& value : wide) value *= column.scale;
        Narrow<double>(wide, type.dtype(), target);
      }
    }
    return batch;
  }

 private:
  const Dataset dataset_;
  const int64_t examples_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const ExampleSource>> ExamplesOf(Dataset dataset) {
  int64_t examples = 0;
  for (const auto& [name, column] : dataset) {
    ABSL_RETURN_IF_ERROR(RequireOnHost(column.rows, "'", name, "'"));
    if (column.rows.present() && !column.rows.type().is_numeric())
      return Invalid("'", name, "' is ", column.rows.type().ToString(), "; expected numbers");
    if (!column.rows.present() || column.rows.type().rank() == 0 || column.rows.dims()[0] == 0)
      return Invalid("'", name, "' has no examples");
    if (examples != 0 && column.rows.dims()[0] != examples)
      return Invalid("'", name, "' has ", column.rows.dims()[0], " examples, but '",
                     dataset.begin()->first, "' has ", examples);
    if (column.as && std::ranges::count(kAllDTypes, *column.as) == 0)
      return Invalid("'", name, "' is to be converted to ", static_cast<int>(*column.as),
                     ", which is no element type");
    examples = column.rows.dims()[0];
  }
  if (examples == 0) return Invalid("the data set has no columns");
  return std::make_shared<DatasetExamples>(std::move(dataset), examples);
}

}  // namespace temper
