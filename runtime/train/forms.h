#pragma once

#include <string>

#include "runtime/base/status.h"
#include "runtime/graph/graph.h"

// Turns a model into the form that a trainer needs, whose output is a loss. Any thread may call
// this.
namespace temper {

// Adds a loss to a classifier, whose first output holds a score for each example and class, [N, C].
// The result has a further input whose name is the argument `labels`, and which takes each
// example's class as int64, [N]. Its only output, "loss", is the mean cross-entropy. If the model
// ends in a Softmax, the loss is computed from that node's input, so that the Softmax is not
// applied twice.
//
// Fails with InvalidArgument if the model is malformed, has no output, or already has an
// input of that name.
absl::StatusOr<Graph> WithCrossEntropy(Graph model, const std::string& labels);

}  // namespace temper
