#pragma once

#include <map>
#include <set>

#include "runtime/graph/graph.h"

// Rewrites a model into its training form, which a trainer runs, or into its inference form, which
// a trainer exports. In both forms, assignments to weights have become ordinary data flow.
namespace temper {

// Its inputs are a weight of the model and a value of that type, and its output is that value.
// Every node that is listed later reads the new value for the weight, also inside a subgraph.
inline constexpr std::string_view kAssignOp = "training.Assign";

// BatchNormalization in training mode. Its inputs are X, scale, B, mean and var. Its outputs are Y,
// normalized by the batch's own statistics, and the new running mean and variance.
inline constexpr std::string_view kBatchNormOp = "training.BatchNorm";

// Dropout in training mode. Its inputs are the data, a ratio and an int64 key. Its outputs are the
// result and the mask. The key and the attribute "salt" are the mask's only source of randomness.
inline constexpr std::string_view kDropoutOp = "training.Dropout";

// Its inputs are logits [N, C] and int64 labels [N]. Its output is the mean loss.
inline constexpr std::string_view kCrossEntropyOp = "training.CrossEntropy";

struct TrainingForm {
  Graph graph;
  // The key that the dropouts read. Nothing defines it, so the caller must make it an input.
  ValueId key;
  // Maps each weight that the model assigns to the last value that it gets.
  std::map<ValueId, ValueId> assigned;
  // The weights that are running statistics of a BatchNormalization.
  std::set<ValueId> statistics;
};

// The first switches every BatchNormalization and Dropout to training mode, and the second to
// inference mode. The graph must have passed PrepareForGradients.
absl::StatusOr<TrainingForm> ToTrainingForm(Graph graph);
absl::StatusOr<Graph> ToInferenceForm(Graph graph);

}  // namespace temper
