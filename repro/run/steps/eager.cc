#include "repro/run/steps/eager.h"

#include <algorithm>
#include <utility>

#include "repro/oracles/skips.h"
#include "repro/run/fresh_comparison.h"
#include "repro/run/steps/sessions.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"

namespace temper {
namespace {

using SerialTensors = std::vector<std::shared_ptr<SerialTensor>>;
using TensorHandles = std::vector<std::shared_ptr<TensorHandle>>;

SerialTensors SerialTensorsOf(const TensorHandles& tensors) {
  SerialTensors states;
  for (const auto& tensor : tensors)
    states.push_back(tensor != nullptr ? tensor->serial : std::make_shared<SerialTensor>());
  return states;
}

// Returns nothing if the node fails, or if one of its inputs has failed.
std::optional<std::vector<Tensor>> RunNodeSerially(const Node& node, int opset,
                                                   const SerialTensors& inputs,
                                                   const CaseRuntime& settings,
                                                   SerialRunner& serial) {
  std::vector<Tensor> values;
  for (const auto& input : inputs) {
    if (input->failed) return std::nullopt;
    values.push_back(input->value);
  }
  absl::StatusOr<std::vector<Tensor>> outputs = serial.RunNode(node, opset, values, settings);
  return outputs.ok() ? std::optional(*std::move(outputs)) : std::nullopt;
}

std::shared_ptr<TensorHandle> NewTensorHandle(EagerTensor tensor, const RuntimeHandle& runtime,
                                              Tensor value = {}) {
  auto handle = std::make_shared<TensorHandle>();
  handle->history = runtime.history;
  handle->tensor = std::move(tensor);
  handle->serial = std::make_shared<SerialTensor>(std::move(value));
  return handle;
}

// Returns the node's outputs, or none if it was refused. Unless `target` is null, the first output
// updates it in place.
TensorHandles IssueNode(const StepContext& context, const Node& node, int opset,
                        const TensorHandles& inputs, const std::shared_ptr<TensorHandle>& target) {
  const auto& runtime = context.subject<RuntimeHandle>();
  if (!SubgraphsOf(node).empty()) {
    CountSkip("result: eager mode has no control flow");
    NoteRefusal(context.step(), Unsupported("only sessions have control flow"));
    return {};
  }
  EagerCall call{node.op, {}, node.attributes, std::vector<EagerTensor>(node.outputs.size())};
  for (const auto& input : inputs)
    call.inputs.push_back(input != nullptr ? input->tensor : EagerTensor());
  if (target != nullptr) call.outputs[0] = target->tensor;
  const auto serially = [node, opset, sources = SerialTensorsOf(inputs),
                         &settings = runtime.history->settings](SerialRunner& serial) {
    return RunNodeSerially(node, opset, sources, settings, serial);
  };

  absl::StatusOr<Issued> issued = runtime.eager.at(opset)->Issue(std::move(call));
  if (!issued.ok()) {
    context.CheckStatedError(issued.status(), *runtime.history);
    if (context.step().error() || context.SkipIfExcused(issued.status(), *runtime.history))
      return {};
    NoteRefusal(context.step(), issued.status());
    context.CheckLater(
        Journal::kLast,
        [serially, failure = Failure(issued.status()),
         is_accepted = context.accepts_shared_refusals()](SerialRunner& serial) -> Verdict {
          if (IsBadInput(failure.status()) && (!is_accepted || !serially(serial)))
            return JudgeSharedRefusal(failure.status(), is_accepted);
          return UnexpectedError("eager", failure.status());
        });
    return {};
  }
  TensorHandles outputs;
  for (const EagerTensor& output : issued->outputs)
    outputs.push_back(outputs.empty() && target != nullptr ? target
                                                           : NewTensorHandle(output, runtime));
  context.CheckLater(issued->completion.sequence(),
                     [serially, targets = SerialTensorsOf(outputs)](SerialRunner& serial) {
                       const auto results = targets[0]->failed ? std::nullopt : serially(serial);
                       for (size_t i = 0; i < targets.size(); ++i) {
                         targets[i]->failed = !results;
                         if (results) targets[i]->value = (*results)[i];
                       }
                       return Verdict(std::nullopt);
                     });
  return outputs;
}

void ReadOneTensor(const StepContext& context, const TensorHandle& handle) {
  const Future<Tensor> future = handle.tensor.Fetch();
  const absl::StatusOr<Tensor> read = future.Get();
  const bool excused = !read.ok() && context.SkipIfExcused(read.status(), *handle.history);
  // These errors concern the read itself, and say nothing about the tensor.
  if (excused && (absl::IsCancelled(read.status()) || absl::IsFailedPrecondition(read.status())))
    return;
  context.CheckLater(future.sequence(),
                     [state = handle.serial, failure = Failure(read.status()),
                      seen = read.value_or(Tensor()), excused](SerialRunner&) -> Verdict {
                       if (failure) {
                         state->seen_to_fail = true;
                         if (excused || (state->failed && IsBadInput(failure.status())))
                           return std::nullopt;
                         return UnexpectedError("read", failure.status());
                       }
                       if (state->failed || state->seen_to_fail)
                         return Finding{"error-lost", "a tensor whose operator failed was read"};
                       return CheckSameBits("differs-from-serial: eager", "the tensor",
                                            state->value, seen);
                     });
}

}  // namespace

void TensorHandle::Read(const StepContext& context) const {
  ReadOneTensor(context, *this);
  for (const auto& other : other_outputs) ReadOneTensor(context, *other);
}

void AddEagerMode(int opset, RuntimeHandle& runtime) {
  if (runtime.eager.contains(opset)) return;
  runtime.eager[opset] =
      Eager::Create(runtime.runtime, EagerOptionsOf(runtime.history->settings, opset)).value();
}

HandleOr Take(const StepContext& context, const EagerStep& step) {
  const auto& runtime = context.subject<RuntimeHandle>();
  const std::optional<ByName<TensorMap>> results = FindResults(context);
  const auto target = step.into.empty() ? nullptr : context.Find<TensorHandle>(step.into);
  if (!results || (!step.into.empty() && target == nullptr)) return nullptr;
  const CaseData data(context.test_case(), *results);
  const CaseGraph& source = context.test_case().graphs.at(step.graph);
  ABSL_ASSIGN_OR_RETURN(Graph graph, data.WithWeights(source));
  ABSL_RETURN_IF_ERROR(SortNodes(graph));
  if (graph.outputs.empty()) return Invalid("the graph has no output");
  ABSL_ASSIGN_OR_RETURN(const TensorMap inputs, data.Inputs(context.step(), source));

  TensorHandles values(graph.values.size());  // By ValueId.
  for (const auto& [input, name] : step.args) {
    const ValueId id = std::ranges::find(source.graph.inputs, input, &Port::name)->value;
    values[id] = context.Find<TensorHandle>(name);
    if (values[id] == nullptr) return nullptr;
  }
  // The other inputs are uploaded like the weights.
  for (const Port& input : graph.inputs) graph.values[input.value].constant = inputs.at(input.name);
  for (size_t id = 0; id < values.size(); ++id) {
    const Tensor& elements = graph.values[id].constant;
    if (values[id] != nullptr || !elements.present()) continue;
    absl::StatusOr<EagerTensor> uploaded = runtime.eager.at(graph.opset)->Upload(elements);
    if (!uploaded.ok())
      return context.IsExcused(uploaded.status(), *runtime.history) ? HandleOr(nullptr)
                                                                    : uploaded.status();
    values[id] = NewTensorHandle(*std::move(uploaded), runtime, elements.Clone().value());
  }
  const ValueId result = graph.outputs[0].value;
  for (const Node& node : graph.nodes) {
    TensorHandles operands;
    for (const ValueId id : node.inputs) operands.push_back(id == kNoValue ? nullptr : values[id]);
    const TensorHandles outputs = IssueNode(context, node, graph.opset, operands,
                                            node.output(0) == result ? target : nullptr);
    if (outputs.empty()) return nullptr;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node.outputs[i] != kNoValue) values[node.outputs[i]] = outputs[i];
    }
  }
  context.CheckStatedError(absl::OkStatus(), *runtime.history);
  if (values[result] == nullptr) return nullptr;
  // The new name gets a copy, since other threads may share the handle of an argument or a target.
  auto named = std::make_shared<TensorHandle>(*values[result]);
  named->other_outputs.clear();
  for (const Port& output : std::span(graph.outputs).subspan(1)) {
    if (values[output.value] != nullptr) named->other_outputs.push_back(values[output.value]);
  }
  return named;
}

}  // namespace temper
