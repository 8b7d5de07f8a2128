#include "runtime/train/batcher.h"

#include <algorithm>
#include <bit>

#include "runtime/base/limits.h"
#include "runtime/base/mix.h"
#include "runtime/base/status.h"
#include "runtime/train/dataset_examples.h"

namespace temper {

absl::StatusOr<Batcher> Batcher::Create(Dataset dataset, BatchOptions options) {
  ABSL_ASSIGN_OR_RETURN(auto source, ExamplesOf(std::move(dataset)));
  return FromSource(std::move(source), options);
}

absl::StatusOr<Batcher> Batcher::FromSource(std::shared_ptr<const ExampleSource> source,
                                            BatchOptions options) {
  const int64_t examples = source != nullptr ? source->size() : 0;
  if (examples < 1 || examples > kMaxElements)
    return Invalid("the source has ", examples, " examples; expected 1 to 2^40");
  if (options.batch_size < 1 || options.epochs < 0)
    return Invalid("the batch size is ", options.batch_size, " and the epochs are ", options.epochs,
                   "; expected at least 1 and 0");
  if (options.whole_batches && options.batch_size > examples)
    return Invalid("a batch needs ", options.batch_size, " examples, but there are only ",
                   examples);
  return Batcher(std::move(source), options, examples);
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

std::vector<int64_t> Batcher::RowsOf(BatchSpan span) const {
  std::vector<int64_t> rows(span.end - span.begin);
  for (int64_t position = span.begin; int64_t& row : rows) row = RowAt(position++);
  return rows;
}

}  // namespace temper
