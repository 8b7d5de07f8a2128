#pragma once

#include <span>

#include "runtime/op/dispatch.h"

// Proves that requests may share a run. An open first axis does not say so: a model may normalize
// over it, quantize by the range of the whole batch, or divide by its size.
namespace temper {

// Returns `model` with typed inputs in the place of its large weights, behind its own inputs. The
// result is cheap to keep and to analyze, and has no optional inputs.
absl::StatusOr<Graph> WithoutLargeWeights(Graph model, const Environment& environment);

// Succeeds if inputs of the types `request`, when stacked with others to `stacked_rows` along their
// first axis, surely give the same rows of each output as they do alone. Otherwise the error says
// which node stands in the way. `model` comes from WithoutLargeWeights, and `request` has a type
// for each of its own inputs, all with the same first size, which is above 0 and below
// `stacked_rows`.
//
// It folds the model for both sizes, and compares the two graphs node by node. Every value that
// depends on a request must have one axis that grows with the rows, and each operator must be known
// to work on each position of that axis separately.
absl::Status CheckRowsAreIndependent(const Graph& model, std::span<const TensorType> request,
                                     int64_t stacked_rows, const Environment& environment);

}  // namespace temper
