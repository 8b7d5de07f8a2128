#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "runtime/base/tuning.h"
#include "runtime/plan/node_order.h"

namespace temper {

// Memory that is needed from the planned node `first` to the node `last`, both included.
struct Lifetime {
  size_t bytes;
  int first;
  int last;
  bool one_strand = true;  // Every node that uses it is in the strand of `first`.
  bool in_arena = true;    // If false, it gets no offset.
};

struct Packing {
  // One offset for each lifetime. A lifetime gets none if it is so long, or overlaps so many
  // others, that placing all such would take quadratic time.
  std::vector<std::optional<size_t>> offsets;
  size_t bytes = 0;  // The size of the arena.
};

// Gives each lifetime an aligned offset, so that two which may be needed at once do not overlap.
Packing Pack(std::span<const Lifetime> lifetimes, const NodeOrder& order, int nodes,
             const Tuning& tuning);

}  // namespace temper
