#include "runtime/train/evaluation.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "runtime/tensor/convert.h"
#include "runtime/train/batcher.h"
#include "runtime/train/example_set.h"

namespace temper {

absl::StatusOr<Tensor> ScoresOf(const Session& classifier, TensorMap batch) {
  const int64_t examples = batch.extract(kLabelsInput).mapped().elements();
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, classifier.Run(batch));
  const TensorType& type = outputs[0].type();
  if (type.rank() < 2 || type.dim(0) != examples || type.empty())
    return Invalid("the first output is ", type.ToString(), "; expected scores for each of ",
                   examples, " examples");
  return outputs[0].View({examples, type.elements() / examples});
}

absl::StatusOr<std::optional<double>> AccuracyOn(std::shared_ptr<const ExampleSource> examples,
                                                 const Session& classifier, int64_t batch_size,
                                                 absl::FunctionRef<bool()> should_stop) {
  ABSL_ASSIGN_OR_RETURN(const Batcher batcher, Batcher::FromSource(std::move(examples), {}));
  int64_t right = 0;
  // The last batch is filled up with the first examples, so that all batches have one size.
  for (int64_t first = 0; first < batcher.examples(); first += batch_size) {
    if (should_stop()) return std::nullopt;
    ABSL_ASSIGN_OR_RETURN(TensorMap batch, batcher.Gather({first, first + batch_size}));
    const std::vector<int64_t> labels = ToInt64s(batch.at(kLabelsInput));
    ABSL_ASSIGN_OR_RETURN(const Tensor scores, ScoresOf(classifier, std::move(batch)));
    const std::vector<double> all = ToDoubles(scores);
    for (int64_t i = 0; i < std::min(batch_size, batcher.examples() - first); ++i) {
      const std::span<const double> row =
          std::span(all).subspan(i * scores.dims()[1], scores.dims()[1]);
      const auto best = std::ranges::max_element(row);
      right += best - row.begin() == labels[i] && !std::isnan(*best) ? 1 : 0;
    }
  }
  return static_cast<double>(right) / static_cast<double>(batcher.examples());
}

absl::StatusOr<std::optional<double>> LossOn(std::shared_ptr<const ExampleSource> examples,
                                             const Session& model, const BatchOptions& batches,
                                             absl::FunctionRef<bool()> should_stop) {
  ABSL_ASSIGN_OR_RETURN(const Batcher batcher, Batcher::FromSource(std::move(examples), batches));
  double sum = 0, seen = 0;
  for (auto span = batcher.From(0); span; span = batcher.From(span->end)) {
    if (should_stop()) return std::nullopt;
    ABSL_ASSIGN_OR_RETURN(const TensorMap batch, batcher.Gather(*span));
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, model.Run(batch));
    const auto size = static_cast<double>(span->end - span->begin);
    for (const double loss : ToDoubles(outputs[0])) sum += loss * size;
    seen += size;
  }
  return sum / seen;
}

}  // namespace temper
