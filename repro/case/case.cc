#include "repro/case/case.h"

#include <algorithm>

#include "runtime/base/enum_names.h"
#include "runtime/train/differentiate.h"

namespace temper {

static_assert(CaseRuntime::kGuardNames.size() == magic_enum::enum_count<CaseRuntime::Guard>());
static_assert(CaseRuntime::kKernelNames.size() == magic_enum::enum_count<KernelTier>());
static_assert(CaseProcess::kLibraryNames.size() == magic_enum::enum_count<CaseProcess::Library>());

PortTypes DeclaredTypes(const std::vector<Port>& ports) {
  PortTypes types;
  for (const Port& port : ports) types.emplace(port.name, port.declared);
  return types;
}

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
  const auto needs_workload = [](const Step& step) { return step.kind().needs_workload; };
  return threads.size() != 1 || runtime.engine != Placement::kInline || !faults.empty() ||
         schedule || process || runtime.device_total != 0 || runtime.tf32 ||
         std::ranges::any_of(threads[0], needs_workload);
}

bool Case::StatesAnError() const {
  bool states = false;
  ForEachStep([&](const Step& step) { states = states || step.error(); });
  return states;
}

bool Case::HasScenario() const {
  bool has = false;
  ForEachStep([&](const Step& step) { has = has || step.kind().is_scenario; });
  return has;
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
    for (const StepField& entry : step.fields()) {
      if (auto* const tensors = entry.If<ByName<CaseTensor>>()) {
        for (auto& [port, tensor] : *tensors) edit(tensor);
      }
    }
  });
}

std::string Case::GraphOf(const Step& step) const {
  std::string name = step.graph();
  if (!name.empty() || !step.is_run()) return name;
  const std::string session = step.subject()->name;
  ForEachStep([&](const Step& other) {
    const auto* const compile = other.If<CompileStep>();
    if (compile != nullptr && compile->as == session) name = compile->graph;
  });
  return name;
}

bool Case::Uses(Device device) const {
  bool uses = runtime.device == device;
  ForEachStep([&](const Step& step) {
    const auto* const create = step.If<CreateStep>();
    uses = uses || (create != nullptr && create->with.device == device);
  });
  return uses;
}

void Case::EditEachRuntime(absl::FunctionRef<void(CaseRuntime&)> edit) {
  edit(runtime);
  EditEachStep([&](Step& step) {
    if (auto* const settings = step.Find<CaseRuntime>(StepField::Role::kSetting)) edit(*settings);
  });
}

void Case::SetGuard(CaseRuntime::Guard guard) {
  EditEachRuntime([&](CaseRuntime& settings) { settings.guard = guard; });
}

}  // namespace temper
