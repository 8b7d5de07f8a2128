#pragma once

#include <span>

#include "runtime/train/trainer.h"

// Merges what the workers of data-parallel training have computed. Sums run in double and in the
// order of the parts, so the same parts give the same bits.
namespace temper {

// Returns the sum of each part times its share. The parts must have passed Optimizer::Check for
// `type`. The sum is sparse if all parts are, so that a lazy optimizer can leave the other rows
// alone.
absl::StatusOr<Gradient> MeanOfGradients(const TensorType& type, std::span<const Gradient> parts,
                                         std::span<const double> shares);

// Does the same for the losses, gradients and assignments of `parts`, which is not empty. An
// assignment of integers is taken from the first part. Fails with InvalidArgument unless the parts
// list the same weights, and fit those of `weights`.
absl::StatusOr<Update> MeanOfUpdates(const TensorMap& weights, std::span<const Update> parts,
                                     std::span<const double> shares);

}  // namespace temper
