#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "absl/time/time.h"

namespace temper {

struct Slice {
  size_t target;
  absl::Duration end;  // From the campaign's start. The slice begins where the one before it ends.
};

// Divides the time of `jobs` jobs among targets in proportion to `shares`, with as few switches as
// possible. Returns each job's slices.
std::vector<std::vector<Slice>> PlanTime(std::span<const int> shares, absl::Duration time,
                                         int jobs);

}  // namespace temper
