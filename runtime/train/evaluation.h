#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"

#include "runtime/train/data_queue.h"

// Measures a trained model on examples, in batches of `batch_size`.
namespace temper {

// Runs a classifier on a batch with labels, and returns its scores as [examples, classes].
absl::StatusOr<Tensor> ScoresOf(const Session& classifier, TensorMap batch);

// These return nothing if `should_stop` returns true before a batch.

// Returns the share of the examples that are classified correctly.
absl::StatusOr<std::optional<double>> AccuracyOn(std::shared_ptr<const ExampleSource> examples,
                                                 const Session& classifier, int64_t batch_size,
                                                 absl::FunctionRef<bool()> should_stop);

// Returns the mean of the loss, which is the model's first output, weighted by the batches' sizes.
absl::StatusOr<std::optional<double>> LossOn(std::shared_ptr<const ExampleSource> examples,
                                             const Session& model, const BatchOptions& batches,
                                             absl::FunctionRef<bool()> should_stop);

}  // namespace temper
