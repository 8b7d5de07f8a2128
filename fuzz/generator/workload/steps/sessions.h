#pragma once

#include <algorithm>

#include "fuzz/generator/history/series.h"
#include "fuzz/generator/workload/step_drawer.h"

// Draws the steps of repro/case/steps/sessions.h.
namespace temper {

// Draws the fields that RunStep and SubmitStep share.
template <typename Run>
bool DrawSessionAndInputs(StepDrawer& drawer, Run& step) {
  const StepDrawer::Known* const session = drawer.PickHandle(HandleKind::kSession, step.session);
  if (session == nullptr) return false;
  Random& random = drawer.random();
  const std::vector<Port>& inputs = session->graph->graph.inputs;
  step.seed = random.Between(0, 3);
  const bool symbolic =
      std::ranges::any_of(inputs, [](const Port& input) { return !input.declared->FixedDims(); });
  if (symbolic ? !random.OneIn(3) : random.OneIn(8))
    step.inputs = DrawNearbyInputs(*session->graph, drawer.catalog(), random);
  if (!inputs.empty() && random.OneIn(40)) step.omit = {random.Pick(inputs).name};
  return true;
}

inline bool Draw(StepDrawer& drawer, CompileStep& step) {
  step.as = drawer.NewName(HandleKind::kSession);
  return drawer.PickGraph(step.graph, step.runtime);
}

inline bool Draw(StepDrawer& drawer, RunStep& step) {
  if (!DrawSessionAndInputs(drawer, step)) return false;
  if (drawer.random().OneIn(3)) step.as = drawer.NewName(HandleKind::kResult);
  return true;
}

inline bool Draw(StepDrawer& drawer, SubmitStep& step) {
  if (!DrawSessionAndInputs(drawer, step)) return false;
  if (!drawer.random().OneIn(6)) step.as = drawer.NewName(HandleKind::kFuture);
  return true;
}

// Only graph cases use this kind. A workload compiles once, so that its threads share the session.
inline bool Draw(StepDrawer& /*drawer*/, RunGraphStep& /*step*/) { return false; }

// Only graph cases use this kind. In a workload, another thread might be reading the result, and
// that race would be the case's own fault.
inline bool Draw(StepDrawer& /*drawer*/, OverwriteStep& /*step*/) { return false; }

}  // namespace temper
