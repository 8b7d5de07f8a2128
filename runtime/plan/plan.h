#pragma once

#include <memory>
#include <vector>

#include "runtime/op/dispatch.h"
#include "runtime/passes/passes.h"
#include "runtime/plan/memory_plan.h"
#include "runtime/plan/origins.h"

namespace temper {

// An optimized graph with its kernels, for one set of input types. Immutable and thread-safe.
struct Plan : std::enable_shared_from_this<Plan> {
  // A node of `graph` with its kernel.
  struct PlannedNode {
    PreparedKernel prepared;
    int first_slot = 0;  // The first of its slots in a Frame: the inputs, and then the outputs.
    int branch = 0;      // Strand::branch, which selects its stream on a GPU.
    // The values that its launch gets, with one entry for each input that is neither left out nor
    // absorbed. Both the slots and the values' lifetimes are derived from this list.
    std::vector<ValueId> reads;
  };

  Graph graph;
  std::vector<PlannedNode> planned_nodes;  // One for each node of `graph`.
  std::vector<Strand> strands;
  MemoryPlan memory;

  int slots = 0;                          // The size of a Frame. The graph's outputs come last.
  std::vector<std::vector<int>> readers;  // For each value, the slots that receive it.
  std::vector<ValueId> constants;         // The constants that have readers.
  // For each output of the graph, the slot that its node writes. It is -1 for an input, a constant
  // and a repeated output, whose elements belong to another.
  std::vector<int> output_writers;
  // With a GPU: for each value, whether a kernel other than an upload reads it on the host. Any
  // other input may be given on the GPU, even if the plan was made for one on the host.
  std::vector<bool> read_on_host;

  std::vector<Rewrites> rewrites;  // What the passes did on the way to this plan.
};

// Prepares the kernels of an optimized graph, in which every type is known, and plans its memory.
// `earlier_kernel` may be null.
absl::StatusOr<Plan> BuildPlan(Graph graph, KernelTier tier, const Environment& environment,
                               const EarlierKernel& earlier_kernel);

}  // namespace temper
