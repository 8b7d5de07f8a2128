#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/base/tuning.h"
#include "runtime/plan/node_order.h"

namespace temper {

struct Plan;

// Where a planned node's output, or its scratch memory, lies.
struct MemoryLocation {
  enum class Kind : uint8_t {
    kPool,   // In a block of its own.
    kArena,  // In the run's arena, at `offset`.
    kInput,  // In the bytes of the input that KernelTraits::shared_input names.
  };

  Kind kind = Kind::kPool;
  size_t offset = 0;
};

// Each run takes one arena from the pool. The graph's outputs are never in it, so a result does not
// keep it alive.
struct MemoryPlan {
  std::vector<MemoryLocation> values;   // By ValueId.
  std::vector<MemoryLocation> scratch;  // By planned node.
  size_t arena_bytes = 0;
};

// Returns locations that are safe in every run that keeps to `order`.
MemoryPlan PlanMemory(const Plan& plan, const NodeOrder& order, const Tuning& tuning);
// Returns locations in which every value and every scratch memory has a block of its own.
MemoryPlan Unplanned(const Plan& plan);

}  // namespace temper
