#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "runtime/plan/plan_cache.h"
#include "runtime/session/shared_environment.h"

namespace temper {

// A validated graph with its plans. A session runs this, and each run keeps it alive. Thread-safe.
class Executable {
 public:
  // A plan, and for each of its calls the subgraphs by the name of their attribute. A subgraph is
  // planned when it first runs.
  struct PlanWithSubgraphs : Plan {
    std::vector<std::map<std::string, std::shared_ptr<const Executable>, std::less<>>> subgraphs;
  };

  // Validates the graph. If every input has a fixed shape, it builds the first plan too.
  // `max_plans` bounds the cache of the plans that are built during runs.
  static absl::StatusOr<std::shared_ptr<const Executable>> Compile(
      std::shared_ptr<const SharedEnvironment> shared_environment, Graph graph, KernelTier kernels,
      size_t max_plans);

  const SharedEnvironment& shared_environment() const { return *shared_environment_; }

  // Returns null unless all shapes were known when the graph was compiled.
  const TensorType* OutputType(size_t index) const;

  // Finds or builds the plan that follows `previous`, which is null at first. `key` names the plans
  // that led here, and is extended to name this one.
  absl::StatusOr<std::shared_ptr<const PlanWithSubgraphs>> NextPlan(const Plan* previous,
                                                                    std::span<const Tensor> inputs,
                                                                    PlanKey& key) const;

 private:
  Executable(std::shared_ptr<const SharedEnvironment> shared_environment, KernelTier kernels,
             size_t max_plans);

  absl::StatusOr<std::shared_ptr<const PlanWithSubgraphs>> BuildWithSubgraphs(Graph graph) const;
  absl::StatusOr<std::shared_ptr<const PlanWithSubgraphs>> PlanFor(
      const Graph& graph, std::span<const Tensor> inputs, const std::vector<bool>& decides_shape,
      PlanKey& key) const;

  const std::shared_ptr<const SharedEnvironment> shared_environment_;
  const KernelTier kernels_;
  const size_t max_plans_;
  mutable RecentCache<PlanWithSubgraphs> plans_;
  // If all input shapes are fixed, the first plan. Otherwise null, and `symbolic_graph_` is set.
  std::shared_ptr<const PlanWithSubgraphs> fixed_plan_;
  Graph symbolic_graph_;
};

}  // namespace temper
