#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/plan/step_order.h"

namespace temper {

struct Plan;

// Where a step's output, or its scratch memory, lies.
struct Home {
  enum class Kind : uint8_t {
    kPool,   // A block of its own.
    kArena,  // At `offset`.
    kInput,  // Over the input that the kernel's traits name.
  };

  Kind kind = Kind::kPool;
  size_t offset = 0;
};

// Each run takes one arena from the pool. The graph's outputs are never in it, so a result does not
// keep it alive.
struct MemoryPlan {
  std::vector<Home> values;   // By id.
  std::vector<Home> scratch;  // By step.
  size_t arena_bytes = 0;
};

// The plan is right whenever the steps keep to `order`.
MemoryPlan PlanMemory(const Plan& plan, const StepOrder& order);
// Every value and every scratch memory gets a block of its own.
MemoryPlan Unplanned(const Plan& plan);

}  // namespace temper
