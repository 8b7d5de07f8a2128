#include "repro/run/sweep.h"

#include <algorithm>
#include <set>

namespace temper {

SweepResult Sweep(Case c, CaseRunner& runner, absl::FunctionRef<void(const Case&)> announce) {
  SweepResult result;
  const auto passes = [&](std::vector<Fault> faults) {
    c.faults = std::move(faults);
    announce(c);
    return IsClean(result.verdict = runner.Run(c));
  };
  std::set<std::string> saves;
  c.EditEachStep([&](const Step& step) {
    if (step.action == Step::Action::kSave) saves.insert(step.as);
  });
  // An error may be that of the case's own faults. It may also depend on what has succeeded, as a
  // shortage and a checkpoint's lock do. The oracles then tell which errors must come.
  c.EditEachStep([&](Step& step) {
    const bool waits_for_a_save = std::ranges::any_of(
        NamesUsed(step), [&](const std::string& name) { return saves.contains(name); });
    if (!step.error ||
        (c.faults.empty() && step.action != Step::Action::kAlloc && !waits_for_a_save))
      return;
    step.error.reset();
    c.valid = true;
  });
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
