#include "fuzz/campaign/time_plan.h"

#include <algorithm>
#include <numeric>

namespace temper {

// The jobs are laid end to end, in units that make every boundary a whole number.
std::vector<std::vector<Slice>> PlanTime(std::span<const int> shares, absl::Duration time,
                                         int jobs) {
  const int units_per_job = std::accumulate(shares.begin(), shares.end(), 0);
  std::vector<std::vector<Slice>> plan(jobs);
  int position = 0;
  for (size_t target = 0; target < shares.size(); ++target) {
    for (const int end = position + shares[target] * jobs; position < end;) {
      const int job = position / units_per_job;
      position = std::min(end, (job + 1) * units_per_job);
      plan[job].push_back({target, time * (position - job * units_per_job) / units_per_job});
    }
  }
  return plan;
}

}  // namespace temper
