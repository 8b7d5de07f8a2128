#pragma once

#include "fuzz/generator/history/series.h"
#include "fuzz/generator/workload/step_drawer.h"

// Draws the step of repro/case/steps/eager.h.
namespace temper {

// Returns the name of a known eager tensor of this runtime and type, or "".
inline std::string PickEagerTensor(StepDrawer& drawer, const std::string& runtime,
                                   const std::optional<DeclaredType>& type) {
  std::vector<std::string> fitting;
  for (const StepDrawer::Known& known : drawer.known()) {
    if (known.handle.kind == HandleKind::kTensor && known.runtime == runtime && type &&
        type->FixedDims() && known.graph->graph.outputs[0].declared == type)
      fitting.push_back(known.handle.name);
  }
  return fitting.empty() ? "" : drawer.random().Pick(fitting);
}

inline bool Draw(StepDrawer& drawer, EagerStep& step) {
  if (!drawer.PickGraph(step.graph, step.runtime)) return false;
  const Graph& graph = drawer.test_case().graphs.at(step.graph).graph;
  if (graph.outputs.empty()) return false;
  Random& random = drawer.random();
  step.seed = random.Between(0, 3);
  for (const Port& input : graph.inputs) {
    const std::string tensor =
        IsFloat(input.declared->dtype) ? PickEagerTensor(drawer, step.runtime, input.declared) : "";
    if (!tensor.empty() && !random.OneIn(4)) step.args[input.name] = tensor;
  }
  if (random.OneIn(2)) step.into = PickEagerTensor(drawer, step.runtime, graph.outputs[0].declared);
  // A graph whose result has an open shape neither updates a tensor nor makes one for `args`.
  if (const auto& type = graph.outputs[0].declared; type && !type->dims && random.OneIn(2)) {
    step.inputs =
        DrawNearbyInputs(drawer.test_case().graphs.at(step.graph), drawer.catalog(), random);
    step.args.clear();
  }
  if (step.into.empty()) step.as = drawer.NewName(HandleKind::kTensor);
  return true;
}

}  // namespace temper
