#include "repro/case/case.h"

#include <algorithm>

namespace temper {

bool Case::IsWorkload() const {
  const auto only_runs_graphs = [](const Step& step) {
    return step.action <= Step::Action::kOverwrite;
  };
  return threads.size() != 1 || runtime.engine != Placement::kInline || !faults.empty() ||
         schedule || process || runtime.device_total != 0 ||
         !std::ranges::all_of(threads[0], only_runs_graphs);
}

void Case::ForEachStep(absl::FunctionRef<void(const Step&)> visit) const {
  for (const Steps& steps : threads) temper::ForEachStep(steps, visit);
}

}  // namespace temper
