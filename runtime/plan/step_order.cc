#include "runtime/plan/step_order.h"

#include <algorithm>

namespace temper {

StepOrder::StepOrder(int steps) {
  spans_.reserve(steps);
  for (int step = 0; step < steps; ++step) spans_.push_back({step, step});
}

// A waist is a step that follows all earlier steps and precedes all later ones. Steps between two
// waists may overlap.
StepOrder::StepOrder(const std::vector<std::vector<int>>& predecessors,
                     const std::vector<Strand>& strands)
    : StepOrder(static_cast<int>(predecessors.size())) {
  const int count = static_cast<int>(predecessors.size());
  std::vector<int> first_follower(count, count);
  std::vector<bool> is_waist(count);
  for (int step = count - 1, lowest = count; step >= 0; --step) {
    is_waist[step] = lowest >= step;  // Every later step has a predecessor from here on.
    int last_predecessor = -1;
    for (const int before : predecessors[step]) {
      first_follower[before] = step;
      last_predecessor = std::max(last_predecessor, before);
    }
    lowest = std::min(lowest, last_predecessor);
  }
  for (int step = 0, highest = 0; step < count; ++step) {
    is_waist[step] =
        is_waist[step] && highest <= step;  // Every earlier one has a follower by here.
    highest = std::max(highest, first_follower[step]);
  }
  for (int step = 1; step < count; ++step) {
    if (!is_waist[step] && !is_waist[step - 1]) spans_[step].earliest = spans_[step - 1].earliest;
  }
  for (int step = count - 2; step >= 0; --step) {
    if (!is_waist[step] && !is_waist[step + 1]) spans_[step].latest = spans_[step + 1].latest;
  }
  for (size_t strand = 0; strand < strands.size(); ++strand) {
    for (const int step : strands[strand].steps) spans_[step].strand = static_cast<int>(strand);
  }
}

}  // namespace temper
