#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/op/dispatch.h"
#include "runtime/plan/memory_plan.h"

namespace temper {

// An optimized graph with its kernels, for one set of input types. Immutable and thread-safe.
//
// Some types are not known until part of the graph has run: the results of control flow, and shapes
// that depend on computed values. The plan then covers only the nodes whose types are known. A run
// executes those, then the control-flow calls, and then gets another plan for `remainder`.
struct Plan {
  // A node of `graph` with its kernel.
  struct PlannedNode {
    PreparedKernel prepared;
    int first_slot = 0;  // The first of its slots in a Frame: the inputs, and then the outputs.
    int branch = 0;      // Strand::branch, which selects its stream on a GPU.
    // The values that its launch gets, with one entry for each input that is neither left out nor
    // absorbed. Both the slots and the values' lifetimes are derived from this list.
    std::vector<ValueId> reads;
  };
  // A control-flow node whose inputs are available once the planned nodes have run.
  struct Call {
    Node node;
    // For each input, the index of the plan's output that has it, or -1 if `constants` has it.
    std::vector<int> ports;
    std::vector<Tensor> constants;
  };
  // The work that follows the planned nodes.
  struct Remainder {
    Graph graph;  // Its inputs are this plan's outputs, and then the outputs of `calls`.
    std::vector<bool> decides_shape;  // For each input, whether the next plan needs its elements.
    std::vector<Call> calls;
  };

  Graph graph;
  std::vector<PlannedNode> planned_nodes;  // One for each node of `graph`.
  std::vector<Strand> strands;
  MemoryPlan memory;
  std::optional<Remainder> remainder;

  int slots = 0;                          // The size of a Frame. The graph's outputs come last.
  std::vector<std::vector<int>> readers;  // For each value, the slots that receive it.
  std::vector<ValueId> constants;         // The constants that have readers.
};

// Runs the passes that are worth running before the input types are known.
absl::Status Simplify(Graph& graph, const Environment& environment);

// Runs all passes, prepares the kernels and plans the memory. Every input of `graph` must have its
// type.
absl::StatusOr<Plan> BuildPlan(Graph graph, KernelTier tier, const Environment& environment);

}  // namespace temper
