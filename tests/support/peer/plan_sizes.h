#pragma once

#include "repro/oracles/plan_check.h"
#include "runtime/plan/plan.h"

namespace temper {

// Checks the plan of the last run, and notes its memory size and the lower bound for that size.
class PlanSizes final : public KernelObserver {
 public:
  void BeforePlan(const Plan& plan) override {
    finding = CheckPlan(plan);
    arena_bytes = plan.memory.arena_bytes;
    lower_bound_bytes = LowerBoundBytes(plan);
  }

  double ratio() const {
    return static_cast<double>(arena_bytes) / static_cast<double>(lower_bound_bytes);
  }

  std::optional<Finding> finding;
  size_t arena_bytes = 0;
  size_t lower_bound_bytes = 0;
};

}  // namespace temper
