#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/op/registry.h"
#include "runtime/train/checkpoint.h"

namespace temper {

// The graph that computes a training step: the model in its training form, with its gradients. Its
// inputs are the model's, the key of the dropouts, in mixed precision the loss scale, and then
// `weights`. Its first output is the model's first, and the others say how the weights change.
struct StepGraph {
  static constexpr int kNoOutput = -1;

  // A weight that a training step changes. The numbers are indices among the outputs of `graph`.
  struct Weight {
    std::string name;
    Tensor initial;
    // Set if the optimizer updates the weight.
    int gradient = kNoOutput;
    // Set if the model only looks up rows of the weight: their indices. The gradient is then
    // sparse.
    int rows = kNoOutput;
    // Set if the model assigns the weight, as it does a running statistic: the last value.
    int assigned = kNoOutput;
  };

  Graph graph;
  std::vector<Weight> weights;
  // Set in mixed precision: the output that is not finite if a gradient has overflowed.
  int overflow = kNoOutput;
  // The initializers that were recognized as constants, each with a description such as "a mask".
  std::map<std::string, std::string> fixed;
  // The digest of everything in the model that training does not change.
  std::string model_digest;
};

// `parameters`, `also_trained` and `precision` are as in TrainerOptions.
absl::StatusOr<StepGraph> BuildStepGraph(Graph model, const std::vector<std::string>& parameters,
                                         const Registry& registry,
                                         const std::set<std::string>& also_trained,
                                         Precision precision = Precision::kFp32);

}  // namespace temper
