#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/device/device.h"
#include "runtime/op/dispatch.h"

namespace temper {

// An optimised graph with its kernels, for one set of input types. Immutable and thread-safe.
//
// Where a shape depends on a value that only the run yields, the plan covers the nodes up to that
// value, and `rest` holds the others. Its inputs are this plan's outputs, in order.
struct Plan {
  struct Step {
    PreparedKernel prepared;
    std::vector<ValueId> last_uses;  // Values that no later step or output needs.
  };
  struct Rest {
    Graph graph;
    std::vector<bool> decides_shape;  // Per input: its plan depends on the elements.
  };

  Graph graph;
  std::vector<Step> steps;  // One per node.
  std::optional<Rest> rest;
};

// The passes that are worth running before the input types are known.
absl::Status Simplify(Graph& graph, const Environment& environment);

// Every input of `graph` must have its type.
absl::StatusOr<Plan> BuildPlan(Graph graph, KernelTier tier, const Environment& environment);

// Takes the inputs and gives the outputs in the graph's order. An output may share its elements
// with an input, a constant or another output.
absl::StatusOr<std::vector<Tensor>> Execute(const Plan& plan, std::vector<Tensor> inputs,
                                            Stream& stream, const Environment& environment);

}  // namespace temper
