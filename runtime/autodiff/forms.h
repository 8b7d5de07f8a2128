#pragma once

#include <map>
#include <set>

#include "runtime/graph/graph.h"

namespace temper {

// A model as a trainer runs it, and as it is exported. In both, assignments have become data flow.

// Takes a weight of the model and a value of its type, and gives that value. Every node that is
// listed later reads the weight as that value, also where a subgraph has captured it.
inline constexpr std::string_view kAssignOp = "training.Assign";

// Takes X, scale, B, mean and var. Gives Y by the batch's own statistics, and the new running ones.
inline constexpr std::string_view kBatchNormOp = "training.BatchNorm";

// Takes the data, a ratio and an int64 key. Gives the output and the mask, which depends only on
// the key and on the attribute "salt".
inline constexpr std::string_view kDropoutOp = "training.Dropout";

// Takes logits [N, C] and int64 labels [N]. Gives the mean loss.
inline constexpr std::string_view kCrossEntropyOp = "training.CrossEntropy";

struct TrainingForm {
  Graph graph;
  ValueId key;                          // Of the dropouts. Nothing defines it yet.
  std::map<ValueId, ValueId> assigned;  // From a weight to its last value.
  std::set<ValueId> statistics;         // The running ones of BatchNormalization.
};

// Both take a sorted graph with checked signatures. They switch every BatchNormalization and
// Dropout on, or off.
absl::StatusOr<TrainingForm> ToTrainingForm(Graph graph);
absl::StatusOr<Graph> ToInferenceForm(Graph graph);

// For a model whose first output is the scores of a classifier, [N, C]. It gains an int64 input
// `labels`, [N], and its only output is the cross-entropy. A last Softmax counts as part of that.
absl::StatusOr<Graph> WithCrossEntropy(Graph model, const std::string& labels);

}  // namespace temper
