#pragma once

#include "runtime/gpu/element_body.h"

// A scatter on a GPU lets each target look up the picks that name it. So no two threads write the
// same element, and repeated targets are added in a fixed order.
namespace temper {

struct SortedPick {
  int64_t target;
  int64_t pick;  // The position in the list of targets.
};

// Calls `visit` with each pick of `target`, in ascending order. `table` is from SortPicks.
template <typename Visit>
TEMPER_HOST_DEVICE void ForEachPickOf(const GpuArray& table, int64_t target, Visit visit) {
  const int64_t count = table.bytes / int64_t{sizeof(SortedPick)};
  int64_t first = 0;
  for (int64_t end = count; first < end;) {
    const int64_t middle = (first + end) / 2;
    if (ElementAt<SortedPick>(table, middle).target < target) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  for (; first < count && ElementAt<SortedPick>(table, first).target == target; ++first)
    visit(ElementAt<SortedPick>(table, first).pick);
}

}  // namespace temper
