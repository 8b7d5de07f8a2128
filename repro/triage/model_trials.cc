#include "repro/triage/model_trials.h"

#include <algorithm>

#include "kernels/testing/custom.h"
#include "repro/triage/isolated_build_runner.h"
#include "repro/triage/minimize/graph_copy.h"
#include "repro/triage/minimize/reductions.h"
#include "runtime/graph/structure.h"
#include "runtime/op/resolve.h"

namespace temper {
namespace {

constexpr std::string_view kGraph = "model";
constexpr int64_t kUnlimited = int64_t{1} << 40;
// With a limit above this, the oracles report a shortage of memory as a bug.
constexpr int64_t kLargestTightLimit = CaseRuntime::kAmpleMemory - 1;

// A case's text is limited, and a model may have thousands of small weights.
constexpr int64_t kMaxLiteralElementsInAll = 1 << 16;

absl::Status MoveLargeTensors(ByName<CaseTensor>& data, const AnonymousFile& tensors) {
  for (int64_t in_text = 0; auto& [name, tensor] : data) {
    if (!tensor.literal.present() || IsSmallIndexType(tensor.type)) continue;
    const int64_t elements = tensor.type.elements();
    if (elements <= kMaxLiteralElements && in_text + elements <= kMaxLiteralElementsInAll) {
      in_text += elements;
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(tensor.file,
                          AppendTensor(tensors.path(), std::exchange(tensor.literal, Tensor())));
  }
  return absl::OkStatus();
}

// This sorts a copy, since the order of the model's nodes may be what makes it fail.
absl::Status CheckWiring(Graph model) { return SortNodes(model); }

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
  const Step compile = CompileStep{.graph = std::string(kGraph), .as = "s"};
  const Step run = RunStep{.session = "s"};
  const Step submit = SubmitStep{.session = "s", .as = "f"};
  const Step wait = WaitStep{.future = "f"};
  const Step drop_session = DropStep{{HandleKind::kSession, "s"}};
  const Step drop_runtime = DropStep{{HandleKind::kRuntime, std::string(kMainRuntime)}};
  const auto add = [&](std::string_view name, const std::string& sanitizer,
                       std::vector<Steps> threads) {
    c.threads = std::move(threads);
    c.schedule = Schedule::Seeded(std::ssize(trials));
    trials.push_back({absl::StrCat(name, ", ", sanitizer), c, {sanitizer}});
  };
  c.expect = Expectation::kValid;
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
      {{compile, submit, CloseStep{{HandleKind::kSession, "s"}}, wait}});
  add("session dropped first", "asan", {{compile, submit, drop_session, drop_runtime, wait}});
  add("runtime dropped first", "asan", {{compile, drop_runtime, run, drop_session}});
  c.process.emplace();
  add("exit during a run", "asan", {{compile, submit, ExitStep()}});
  c.process.reset();
  int64_t bytes = 1;
  for (const auto& [name, data] : c.graphs.begin()->second.data)
    bytes += static_cast<int64_t>(data.type.bytes());
  // These limits are too small for the weights, for packing them, and perhaps for a run. Under such
  // a limit, the oracles' serial execution gets no more than kAmpleMemory.
  for (const int64_t halves : {1, 3, 5}) {
    c.runtime.memory_limit = std::clamp<int64_t>(bytes * halves / 2, 1, kLargestTightLimit);
    add(absl::StrCat("memory limit of ", c.runtime.memory_limit, " bytes"), "asan",
        {{compile, run, run}});
  }
}

}  // namespace

absl::StatusOr<Case> CaseOfModel(Graph model, const TensorMap& inputs,
                                 const AnonymousFile& tensors) {
  ABSL_RETURN_IF_ERROR(CheckWiring(model));
  ABSL_RETURN_IF_ERROR(CheckWithoutTypes(model, *RegistryUnderTest()));
  CaseGraph source = WithWeightsAsData(std::exchange(model, {}));
  const Graph& graph = source.graph;
  for (const auto& [name, tensor] : inputs) {
    const auto port = std::ranges::find(graph.inputs, name, &Port::name);
    if (port == graph.inputs.end() || source.data.contains(name))
      return Invalid("the model has no input '", name, "'");
    if (!port->declared->Admits(tensor.type()))
      return Invalid("input '", name, "' is ", tensor.type().ToString(), "; expected ",
                     port->declared->ToString());
    source.data[name] = {.type = tensor.type(), .literal = tensor};
  }
  for (const Port& input : graph.inputs) {
    if (source.data.contains(input.name)) continue;
    ABSL_ASSIGN_OR_RETURN(const TensorType type,
                          InContext(input.declared->Bind(1, 1),
                                    absl::StrCat("input '", input.name, "' is not given")));
    source.data[input.name] = {type,
                               {IsFloat(type.dtype()) ? FillRule::kUniform : FillRule::kZeros}};
  }
  ABSL_RETURN_IF_ERROR(MoveLargeTensors(source.data, tensors));
  return ParseCase(WriteCase({.runtime = {.memory_limit = kUnlimited},
                              .graphs = {{std::string(kGraph), std::move(source)}},
                              .threads = {{RunGraphStep{.graph = std::string(kGraph)}}}}));
}

std::vector<Trial> TrialsOf(const Case& model) {
  std::vector<Trial> trials;
  AddValueTrials(model, trials);
  AddWorkloadTrials(model, trials);
  return trials;
}

}  // namespace temper
