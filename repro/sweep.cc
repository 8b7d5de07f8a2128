#include "repro/sweep.h"

#include <algorithm>

namespace temper {
namespace {

void Prepare(Steps& steps, CaseRuntime::Guard guard) {
  for (Step& step : steps) {
    step.with.guard = guard;
    // The case may state an error that only its own faults give.
    if (step.error && FaultInjector::Caused(absl::UnknownError(*step.error))) step.error.reset();
    Prepare(step.steps, guard);
  }
}

}  // namespace

SweepResult Sweep(Case c, CaseRunner& runner, absl::FunctionRef<void(const Case&)> announce) {
  SweepResult result;
  const auto passes = [&](std::vector<Fault> faults) {
    c.faults = std::move(faults);
    announce(c);
    return IsClean(result.verdict = runner.Run(c));
  };
  if (!c.schedule) c.schedule.emplace();
  for (const CaseRuntime::Guard guard : {CaseRuntime::Guard::kEnd, CaseRuntime::Guard::kOff}) {
    c.runtime.guard = guard;
    for (Steps& steps : c.threads) Prepare(steps, guard);
    if (!passes({})) return result;
    const CallCounts calls = runner.last_schedule().calls;
    for (size_t seam = 0; seam < calls.size(); ++seam) {
      const auto at = static_cast<Fault::At>(seam);
      if (at != Fault::At::kAlloc && guard != CaseRuntime::Guard::kOff) continue;
      for (int64_t nth = 1; nth <= calls[seam]; ++nth, ++result.positions[seam]) {
        if (!passes({{at, nth, false}}) || !passes({{at, nth, true}})) return result;
      }
    }
  }
  return result;
}

}  // namespace temper
