#include "repro/case/case.h"

#include <algorithm>

#include "runtime/autodiff/differentiate.h"

namespace temper {

std::vector<Port> CaseGraph::GradientPorts() const {
  std::vector<Port> ports;
  for (const Port& input : graph.inputs) {
    if (differentiated && IsFloat(input.declared->dtype))
      ports.push_back({GradientName(input.name), input.value, input.declared});
  }
  return ports;
}

std::vector<Port> CaseGraph::SessionOutputs() const {
  std::vector<Port> ports = graph.outputs;
  std::ranges::move(GradientPorts(), std::back_inserter(ports));
  return ports;
}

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

void Case::EditEachStep(absl::FunctionRef<void(Step&)> edit) {
  for (Steps& steps : threads) temper::EditEachStep(steps, edit);
}

void Case::EditEachTensor(absl::FunctionRef<void(CaseTensor&)> edit) {
  for (auto& [name, entry] : graphs) {
    for (auto& [input, tensor] : entry.data) edit(tensor);
  }
  EditEachStep([&](Step& step) {
    for (auto& [input, tensor] : step.inputs) edit(tensor);
    for (auto& [output, tensor] : step.expect) edit(tensor);
  });
}

std::string Case::GraphOf(const Step& step) const {
  std::string name = step.graph;
  if (step.action != Step::Action::kRun && step.action != Step::Action::kSubmit) return name;
  ForEachStep([&](const Step& other) {
    if (other.action == Step::Action::kCompile && other.as == step.on.name) name = other.graph;
  });
  return name;
}

bool Case::Uses(Device device) const {
  bool uses = runtime.device == device;
  ForEachStep([&](const Step& step) {
    uses = uses || (step.action == Step::Action::kCreate && step.with.device == device);
  });
  return uses;
}

void Case::EditEachRuntime(absl::FunctionRef<void(CaseRuntime&)> edit) {
  edit(runtime);
  EditEachStep([&](Step& step) { edit(step.with); });
}

void Case::SetGuard(CaseRuntime::Guard guard) {
  EditEachRuntime([&](CaseRuntime& settings) { settings.guard = guard; });
}

}  // namespace temper
