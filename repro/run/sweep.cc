#include "repro/run/sweep.h"

#include <algorithm>
#include <set>
#include <string>

namespace temper {
namespace {

// Removes each stated error that another fault could rightly prevent: all of them if the case has
// faults of its own, and else those that come from contention. The oracles of a valid case then
// decide which errors must come.
void DropErrorsThatFaultsCanPrevent(Case& c) {
  std::set<std::string> contended;  // The handles of contending steps, such as a save's future.
  c.ForEachStep([&](const Step& step) {
    if (step.kind().contends) contended.insert(step.as());
  });
  c.EditEachStep([&](Step& step) {
    const auto is_contended = [&](const std::string& name) { return contended.contains(name); };
    const bool can_be_prevented = !c.faults.empty() || step.kind().contends ||
                                  std::ranges::any_of(NamesUsedDirectly(step), is_contended);
    if (!step.error() || !can_be_prevented) return;
    step.clear_error();
    c.expect = Expectation::kValid;
  });
}

}  // namespace

SweepResult Sweep(Case c, CaseRunner& runner, absl::FunctionRef<void(const Case&)> announce) {
  SweepResult result;
  const auto passes = [&](std::vector<Fault> faults) {
    c.faults = std::move(faults);
    announce(c);
    return IsClean(result.verdict = runner.Run(c));
  };
  DropErrorsThatFaultsCanPrevent(c);
  if (!c.schedule) c.schedule.emplace();
  for (const CaseRuntime::Guard guard : {CaseRuntime::Guard::kEnd, CaseRuntime::Guard::kOff}) {
    c.SetGuard(guard);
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
