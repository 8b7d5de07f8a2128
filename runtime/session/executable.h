#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/plan/plan_cache.h"
#include "runtime/session/facilities.h"

namespace temper {

// A validated graph with its plans: what a session runs, and what its runs keep alive. Thread-safe.
class Executable {
 public:
  // If every input has a fixed shape, it prepares the kernels too. `max_plans` is for other shapes.
  static absl::StatusOr<std::shared_ptr<const Executable>> Compile(
      std::shared_ptr<const Facilities> facilities, Graph graph, KernelTier kernels,
      size_t max_plans);

  const Facilities& facilities() const { return *facilities_; }

  // Only for a graph whose shapes were all known when it was compiled.
  const TensorType& OutputType(size_t index) const;

  // Finds or builds the plan that follows `previous`, which is null at first. `key` names the plans
  // that led here, and is extended to name this one.
  absl::StatusOr<std::shared_ptr<const Plan>> NextPlan(const Plan* previous,
                                                       std::span<const Tensor> inputs,
                                                       PlanKey& key) const;

 private:
  Executable(std::shared_ptr<const Facilities> facilities, KernelTier kernels, size_t max_plans);

  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(const Graph& graph,
                                                      std::span<const Tensor> inputs,
                                                      const std::vector<bool>& decides_shape,
                                                      PlanKey& key) const;

  const std::shared_ptr<const Facilities> facilities_;
  const KernelTier kernels_;
  mutable RecentCache<Plan> plans_;
  // One of these two is set.
  std::shared_ptr<const Plan> fixed_plan_;
  Graph symbolic_graph_;
};

}  // namespace temper
