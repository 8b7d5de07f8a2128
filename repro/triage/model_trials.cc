#include "repro/triage/model_trials.h"

#include <algorithm>

#include "kernels/testing/custom.h"
#include "repro/minimise/reductions.h"
#include "repro/triage/build_examiner.h"
#include "runtime/graph/structure.h"
#include "runtime/onnx/tensor_file.h"
#include "runtime/op/resolve.h"

namespace temper {
namespace {

using Action = Step::Action;

constexpr std::string_view kGraph = "model";
constexpr int64_t kUnlimited = int64_t{1} << 40;
// Above this, a case's oracles take a shortage for a bug.
constexpr int64_t kLargestTightLimit = CaseRuntime::kAmpleMemory - 1;

// So that every stored number stands in one place.
void TurnConstantNodesIntoWeights(Graph& graph) {
  std::erase_if(graph.nodes, [&](const Node& node) {
    const auto value = node.attributes.find("value");
    const Tensor* const tensor = node.op == "Constant" && value != node.attributes.end()
                                     ? std::get_if<Tensor>(&value->second)
                                     : nullptr;
    if (tensor == nullptr || IsStructure(tensor->type())) return false;
    graph.values[node.outputs[0]].constant = *tensor;
    return true;
  });
}

Step On(Action action, HandleKind kind, std::string name, std::string as = "") {
  return {.action = action, .on = {kind, std::move(name)}, .as = std::move(as)};
}

void AddValueTrials(const Case& model, std::vector<Trial>& trials) {
  for (bool other = false; const std::string& isa : InstructionSets()) {
    Case c = model;
    c.runtime.threads = other ? 2 : 1;
    c.runtime.guard = other ? CaseRuntime::Guard::kStart : CaseRuntime::Guard::kEnd;
    other = !other;
    trials.push_back({"values, " + isa, std::move(c), {"release", isa}});
  }
}

void AddWorkloadTrials(Case c, std::vector<Trial>& trials) {
  const Step compile{.action = Action::kCompile, .graph = std::string(kGraph), .as = "s"};
  const Step run = On(Action::kRun, HandleKind::kSession, "s");
  const Step submit = On(Action::kSubmit, HandleKind::kSession, "s", "f");
  const Step wait = On(Action::kWait, HandleKind::kFuture, "f");
  const Step drop_session = On(Action::kDrop, HandleKind::kSession, "s");
  const Step drop_runtime = On(Action::kDrop, HandleKind::kRuntime, std::string(kMainRuntime));
  const auto add = [&](std::string_view name, const std::string& sanitizer,
                       std::vector<Steps> threads) {
    c.threads = std::move(threads);
    c.schedule = Schedule::Seeded(std::ssize(trials));
    trials.push_back({absl::StrCat(name, ", ", sanitizer), c, {sanitizer}});
  };
  c.valid = true;
  for (const Placement engine : {Placement::kInline, Placement::kPerDevice, Placement::kPooled}) {
    const std::string name = absl::StrCat(kPlacementNames[static_cast<size_t>(engine)], " engine");
    c.runtime.engine = engine;
    add(name, "asan", {{compile, run}});
    c.runtime.threads = c.runtime.streams = 2;
    c.runtime.guard = CaseRuntime::Guard::kOff;
    add("concurrent runs, " + name, "tsan", {{compile, run}, {submit, wait}});
  }
  add("concurrent runs", "asan", {{compile, run}, {submit, wait}});
  add("closed during a run", "asan",
      {{compile, submit, On(Action::kClose, HandleKind::kSession, "s"), wait}});
  add("session dropped first", "asan", {{compile, submit, drop_session, drop_runtime, wait}});
  add("runtime dropped first", "asan", {{compile, drop_runtime, run, drop_session}});
  c.process.emplace();
  add("exit during a run", "asan", {{compile, submit, {.action = Action::kExit}}});
  c.process.reset();
  int64_t bytes = 1;
  for (const auto& [name, data] : c.graphs.begin()->second.data)
    bytes += static_cast<int64_t>(data.type.bytes());
  // Too little for the weights, for packing them, and perhaps for a run. Serial execution, which
  // the oracles need, gets no more than the ample amount then.
  for (const int64_t halves : {1, 3, 5}) {
    c.runtime.memory_limit = std::clamp<int64_t>(bytes * halves / 2, 1, kLargestTightLimit);
    add(absl::StrCat("memory limit of ", c.runtime.memory_limit, " bytes"), "asan",
        {{compile, run, run}});
  }
}

}  // namespace

absl::StatusOr<Case> CaseOfModel(Graph model, const TensorMap& inputs,
                                 const std::filesystem::path& folder) {
  ABSL_RETURN_IF_ERROR(CheckSignatures(model, *RegistryUnderTest()));
  TurnConstantNodesIntoWeights(model);
  CaseGraph source{std::move(model)};
  Graph& graph = source.graph;
  const auto store = [&](const std::string& name, const Tensor& tensor, bool constant) {
    CaseTensor& data = source.data[name] = {.type = tensor.type(), .constant = constant};
    if (tensor.elements() <= kMaxLiteralElements) {
      data.literal = tensor;
      return absl::OkStatus();
    }
    data.file = folder / absl::StrCat("weight-", source.data.size(), ".pb");
    return WriteTensorFile(data.file, tensor);
  };
  for (const auto& [name, tensor] : inputs) {
    const auto port = std::ranges::find(graph.inputs, name, &Port::name);
    if (port == graph.inputs.end()) return Invalid("the model has no input '", name, "'");
    if (!port->declared->Admits(tensor.type()))
      return Invalid("input '", name, "' is ", tensor.type().ToString(), "; expected ",
                     port->declared->ToString());
    ABSL_RETURN_IF_ERROR(store(name, tensor, /*constant=*/false));
  }
  for (const Port& input : graph.inputs) {
    if (source.data.contains(input.name)) continue;
    ABSL_ASSIGN_OR_RETURN(const TensorType type,
                          InContext(input.declared->Bind(1, 1),
                                    absl::StrCat("input '", input.name, "' is not given")));
    source.data[input.name] = {type,
                               {IsFloat(type.dtype()) ? FillRule::kUniform : FillRule::kZeros}};
  }
  const Uses uses(graph);
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    Value& value = graph.values[id];
    if (!value.constant.present() || IsStructure(value.constant.type())) continue;
    const Tensor weight = std::exchange(value.constant, Tensor());
    if (uses.count(id) == 0) continue;
    graph.inputs.push_back({value.name, id, DeclaredType::Exactly(weight.type())});
    ABSL_RETURN_IF_ERROR(store(value.name, weight, /*constant=*/true));
  }
  return ParseCase(WriteCase({.runtime = {.memory_limit = kUnlimited},
                              .graphs = {{std::string(kGraph), std::move(source)}},
                              .threads = {{{.graph = std::string(kGraph)}}}}));
}

std::vector<Trial> TrialsOf(const Case& model) {
  std::vector<Trial> trials;
  AddValueTrials(model, trials);
  AddWorkloadTrials(model, trials);
  return trials;
}

std::vector<std::string> StoredData(const Case& c) {
  std::vector<std::string> stored;
  const auto note = [&](std::string_view name, const TensorType& type) {
    if (!IsStructure(type)) stored.push_back(absl::StrCat("'", name, "' (", type.ToString(), ")"));
  };
  for (const auto& [graph, source] : c.graphs) {
    for (const auto& [name, data] : source.data) {
      if (!data.is_filled()) note(name, data.type);
    }
    for (const Node& node : source.graph.nodes) {
      for (const auto& [name, attribute] : node.attributes) {
        const std::string place = absl::StrCat(source.graph.NameOf(node), ".", name);
        if (const auto* const tensor = std::get_if<Tensor>(&attribute)) {
          note(place, tensor->type());
        } else if (node.op == "Constant" && name != "value_int") {
          stored.push_back(absl::StrCat("'", place, "'"));
        }
      }
    }
  }
  return stored;
}

}  // namespace temper
