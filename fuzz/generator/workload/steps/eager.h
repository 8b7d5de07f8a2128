#pragma once

#include "fuzz/generator/history/series.h"
#include "fuzz/generator/workload/step_drawer.h"

// Draws the steps of repro/case/steps/eager.h.
namespace temper {

// Returns the name of a known eager tensor of this runtime and type, or "".
inline std::string PickEagerTensor(StepDrawer& drawer, const std::string& runtime,
                                   const std::optional<DeclaredType>& type) {
  std::vector<std::string> fitting;
  for (const StepDrawer::Known& known : drawer.known()) {
    if (known.handle.kind == HandleKind::kTensor && known.runtime == runtime && type &&
        type->FixedDims() && known.graph != nullptr &&
        known.graph->graph.outputs[0].declared == type)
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

inline bool Draw(StepDrawer& drawer, UploadStep& step) {
  Random& random = drawer.random();
  step.shape = random.OneIn(3);
  if (!step.shape) step.seed = random.Between(0, 9);
  step.negate = !step.shape && random.OneIn(3);
  step.as = drawer.NewName(HandleKind::kTensor);
  return drawer.PickHandle(HandleKind::kRuntime, step.runtime) != nullptr;
}

inline bool Draw(StepDrawer& drawer, UpdateStep& step) {
  const StepDrawer::Known* const tensor = drawer.PickHandle(HandleKind::kTensor, step.tensor);
  if (tensor == nullptr) return false;
  Random& random = drawer.random();
  step.runtime = tensor->runtime;
  // A tensor of another runtime must be refused.
  if (random.OneIn(8)) drawer.PickHandle(HandleKind::kRuntime, step.runtime);
  if (random.OneIn(2)) drawer.PickHandle(HandleKind::kTensor, step.from);
  if (!random.OneIn(3)) step.as = drawer.NewName(HandleKind::kFuture);
  return true;
}

inline bool Draw(StepDrawer& drawer, FillShapeStep& step) {
  const StepDrawer::Known* const tensor = drawer.PickHandle(HandleKind::kTensor, step.tensor);
  const auto* const upload = tensor != nullptr ? tensor->defined_by.If<UploadStep>() : nullptr;
  if (upload == nullptr || !upload->shape) return false;
  step.runtime = tensor->runtime;
  step.as = drawer.NewName(HandleKind::kTensor);
  return true;
}

inline bool Draw(StepDrawer& drawer, SnapshotStep& step) {
  step.as = drawer.NewName(HandleKind::kTensor);
  return drawer.PickHandle(HandleKind::kTensor, step.tensor) != nullptr;
}

inline bool Draw(StepDrawer& drawer, FetchStep& step) {
  step.as = drawer.NewName(HandleKind::kFuture);
  return drawer.PickHandle(HandleKind::kTensor, step.tensor) != nullptr;
}

}  // namespace temper
