#include "runtime/train/batcher.h"

#include <algorithm>
#include <bit>

#include "runtime/base/limits.h"
#include "runtime/base/mix.h"
#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/on_host.h"

namespace temper {

absl::StatusOr<Batcher> Batcher::Create(Dataset dataset, BatchOptions options) {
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
  if (options.batch_size < 1 || options.epochs < 0)
    return Invalid("the batch size is ", options.batch_size, " and the epochs are ", options.epochs,
                   "; expected at least 1 and 0");
  if (options.whole_batches && options.batch_size > examples)
    return Invalid("a batch needs ", options.batch_size, " examples, but there are only ",
                   examples);
  return Batcher(std::move(dataset), options, examples);
}

std::optional<BatchSpan> Batcher::From(int64_t position) const {
  if (const int64_t left = examples_ - position % examples_;
      options_.whole_batches && left < options_.batch_size)
    position += left;
  if (position > kMaxTrainingCount - examples_ ||
      (options_.epochs > 0 && position / examples_ >= options_.epochs))
    return std::nullopt;
  return BatchSpan{position,
                   position + std::min(options_.batch_size, examples_ - position % examples_)};
}

// Shuffling needs no table. A Feistel network, keyed by the seed and the epoch, permutes all
// numbers with an even count of bits, and a result that is no row goes through the network again.
// With 1,000 examples it permutes 0 to 1,023. If 5 maps to 1,010 and 1,010 to 77, position 5 has
// row 77.
int64_t Batcher::RowAt(int64_t position) const {
  constexpr uint64_t kRounds = 8;  // Fixed: a checkpoint resumes in the same order.
  uint64_t row = position % examples_;
  if (!options_.shuffle) return static_cast<int64_t>(row);
  const uint64_t key = Mix(options_.seed, position / examples_);
  const int half = (std::bit_width(static_cast<uint64_t>(examples_)) + 1) / 2;
  const uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    for (uint64_t round = 0; round < kRounds; ++round)
      row = (row & mask) << half | ((row >> half ^ Mix(key + round, row & mask)) & mask);
  } while (std::cmp_greater_equal(row, examples_));
  return static_cast<int64_t>(row);
}

absl::StatusOr<TensorMap> Batcher::Gather(BatchSpan span, Allocator* allocator) const {
  TensorMap batch;
  for (const auto& [name, column] : dataset_) {
    Dims dims = column.rows.dims();
    dims[0] = span.end - span.begin;
    ABSL_ASSIGN_OR_RETURN(
        const TensorType type,
        TensorType::Make(column.as.value_or(column.rows.dtype()), std::move(dims)));
    ABSL_ASSIGN_OR_RETURN(batch[name], Tensor::Allocate(type, allocator));
    const size_t row_bytes = column.rows.bytes().size() / examples_;
    const bool converts = type.dtype() != column.rows.dtype() || column.scale != 1;
    std::vector<double> wide(converts ? type.Extent(1, type.rank()) : 0);
    std::byte* target = batch[name].mutable_bytes().data();
    for (int64_t position = span.begin; position < span.end;
         ++position, target += type.bytes() / type.dim(0)) {
      const std::span<const std::byte> row =
          column.rows.bytes().subspan(RowAt(position) * row_bytes, row_bytes);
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

}  // namespace temper
