#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/op/registry.h"

namespace temper {

// The graph of one training step. Its inputs are the model's, the key of the dropouts and then
// `weights`. Its first output is the model's.
struct StepGraph {
  static constexpr int kNoOutput = -1;

  // A weight that a step changes, with the outputs that say how.
  struct Weight {
    std::string name;
    Tensor initial;
    int gradient = kNoOutput;
    int rows = kNoOutput;  // If the model only looks rows up, the gradient is of those.
    int assigned = kNoOutput;
  };

  Graph graph;
  std::vector<Weight> weights;
  // The initializers that were taken for constants, each with what it is, as in "a mask".
  std::map<std::string, std::string> fixed;
  std::string model_digest;  // Of all in the model that a step does not change.
};

// `parameters` and `also_trained` are as in TrainerOptions.
absl::StatusOr<StepGraph> BuildStepGraph(Graph model, const std::vector<std::string>& parameters,
                                         const Registry& registry,
                                         const std::set<std::string>& also_trained = {});

}  // namespace temper
