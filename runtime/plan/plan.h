#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/op/dispatch.h"
#include "runtime/plan/memory_plan.h"

namespace temper {

// An optimised graph with its kernels, for one set of input types. Immutable and thread-safe.
//
// Where a shape depends on a value that only the run yields, or on control flow, the plan covers
// the nodes up to there, and `rest` holds the others. Its inputs are this plan's outputs, in order,
// and then those of its calls.
struct Plan {
  struct Step {
    PreparedKernel prepared;
    int first_slot = 0;  // In a frame: the inputs, then the outputs.
    int branch = 0;      // Decides its stream on a GPU.
    // The values that its launch gets, once for each input. Slots and lifetimes both follow this.
    std::vector<ValueId> reads;
  };
  // A control-flow node whose inputs are there once the steps have run.
  struct Call {
    Node node;
    std::vector<int> ports;  // Per input: the plan's output that has it, or -1 if `constants` does.
    std::vector<Tensor> constants;
  };

  struct Rest {
    Graph graph;
    std::vector<bool> decides_shape;  // Per input: its plan depends on the elements.
    std::vector<Call> calls;
  };

  Graph graph;
  std::vector<Step> steps;  // One per node.
  std::vector<Strand> strands;
  MemoryPlan memory;
  std::optional<Rest> rest;

  int slots = 0;                          // The graph's outputs come last.
  std::vector<std::vector<int>> readers;  // By value: the slots that get it.
  std::vector<ValueId> constants;         // Those with readers.
};

// The passes that are worth running before the input types are known.
absl::Status Simplify(Graph& graph, const Environment& environment);

// Every input of `graph` must have its type.
absl::StatusOr<Plan> BuildPlan(Graph graph, KernelTier tier, const Environment& environment);

}  // namespace temper
