#include "repro/triage/minimize/isolated_runner.h"

#include <algorithm>

namespace temper {

std::vector<Case> VariantsOf(const Case& c, int effort) {
  std::vector<Case> variants = {c};
  if (!c.IsWorkload()) return variants;
  for (size_t index = 0; index < c.faults.size() && !StatesAnOutcome(c); ++index) {
    // Removing steps moves the faulty call to an earlier position, either slightly or to near the
    // start.
    const int64_t own = c.faults[index].nth;
    const int64_t reach = std::max(effort, 12);
    for (int64_t nth = 1; nth < std::max<int64_t>(own, effort); ++nth) {
      if (nth > reach) nth = std::max(nth, own - reach);
      if (nth != own) variants.emplace_back(c).faults[index].nth = nth;
    }
  }
  for (int index = 1; index <= effort; ++index)
    variants.emplace_back(c).schedule = c.schedule.value_or(Schedule()).Other(index);
  return variants;
}

bool StatesAnOutcome(const Case& c) {
  bool states = false;
  c.ForEachStep(
      [&](const Step& step) { states = states || step.error() || step.states_outputs(); });
  return states;
}

}  // namespace temper
