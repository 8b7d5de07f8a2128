// The steps of eager mode. The journal repeats each operator in the engine's order.
#include <algorithm>
#include <utility>

#include "repro/oracles/skips.h"
#include "repro/run/workload/client.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"

namespace temper {
namespace {

using Cells = std::vector<std::shared_ptr<SerialCell>>;
using Tensors = std::vector<std::shared_ptr<TensorHandle>>;

Cells CellsOf(const Tensors& tensors) {
  Cells cells;
  for (const auto& tensor : tensors)
    cells.push_back(tensor != nullptr ? tensor->cell : std::make_shared<SerialCell>());
  return cells;
}

// Nothing if it fails, or if an input or the target has failed.
std::optional<std::vector<Tensor>> RunNodeSerially(const Node& node, int opset, const Cells& inputs,
                                                   const CaseRuntime& settings,
                                                   SerialRunner& serial) {
  std::vector<Tensor> values;
  for (const auto& cell : inputs) {
    if (cell->failed) return std::nullopt;
    values.push_back(cell->value);
  }
  absl::StatusOr<std::vector<Tensor>> outputs = serial.RunNode(node, opset, values, settings);
  return outputs.ok() ? std::optional(*std::move(outputs)) : std::nullopt;
}

std::shared_ptr<TensorHandle> NewHandle(EagerTensor tensor, const RuntimeHandle& runtime,
                                        Tensor value = {}) {
  auto handle = std::make_shared<TensorHandle>();
  handle->history = runtime.history;
  handle->tensor = std::move(tensor);
  handle->cell = std::make_shared<SerialCell>(std::move(value));
  return handle;
}

}  // namespace

Client::Defined Client::IssueGraph(const Step& step, const RuntimeHandle& runtime) {
  const std::optional<ByName<TensorMap>> results = ResultsFor(step);
  const auto target = step.into.empty() ? nullptr : FindAs<TensorHandle>(step.into);
  if (!results || (!step.into.empty() && target == nullptr)) return nullptr;
  const CaseData data(workload_.test_case(), *results);
  const CaseGraph& source = workload_.test_case().graphs.at(step.graph);
  ABSL_ASSIGN_OR_RETURN(Graph graph, data.WithWeights(source));
  ABSL_RETURN_IF_ERROR(SortNodes(graph));
  if (graph.outputs.empty()) return Invalid("the graph has no output");
  ABSL_ASSIGN_OR_RETURN(const TensorMap inputs, data.Inputs(step, source));

  Tensors values(graph.values.size());
  for (const auto& [input, name] : step.args) {
    const ValueId id = std::ranges::find(source.graph.inputs, input, &Port::name)->value;
    values[id] = FindAs<TensorHandle>(name);
    if (values[id] == nullptr) return nullptr;
  }
  for (const Port& input : graph.inputs) graph.values[input.value].constant = inputs.at(input.name);
  for (size_t id = 0; id < values.size(); ++id) {
    const Tensor& elements = graph.values[id].constant;
    if (values[id] != nullptr || !elements.present()) continue;
    absl::StatusOr<EagerTensor> uploaded = runtime.eager.at(graph.opset)->Upload(elements);
    if (!uploaded.ok())
      return IsExcused(uploaded.status(), *runtime.history) ? Defined(nullptr) : uploaded.status();
    values[id] = NewHandle(*std::move(uploaded), runtime, elements.Clone().value());
  }
  const ValueId result = graph.outputs[0].value;
  for (const Node& node : graph.nodes) {
    Tensors operands;
    for (const ValueId id : node.inputs) operands.push_back(id == kNoValue ? nullptr : values[id]);
    const Tensors outputs = IssueNode(step, node, graph.opset, runtime, operands,
                                      node.output(0) == result ? target : nullptr);
    if (outputs.empty()) return nullptr;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node.outputs[i] != kNoValue) values[node.outputs[i]] = outputs[i];
    }
  }
  CheckStated(step, absl::OkStatus(), *runtime.history);
  if (values[result] == nullptr) return nullptr;
  // A copy, since other threads may share the handle of an argument or a target.
  auto named = std::make_shared<TensorHandle>(*values[result]);
  named->other_outputs.clear();
  for (const Port& output : std::span(graph.outputs).subspan(1)) {
    if (values[output.value] != nullptr) named->other_outputs.push_back(values[output.value]);
  }
  return named;
}

// Gives nothing if the operator was refused.
Tensors Client::IssueNode(const Step& step, const Node& node, int opset,
                          const RuntimeHandle& runtime, const Tensors& inputs,
                          const std::shared_ptr<TensorHandle>& target) {
  if (!SubgraphsOf(node).empty()) {
    CountSkip("result: eager mode has no control flow");
    NoteRefusal(step, Unsupported("only sessions have control flow"));
    return {};
  }
  EagerCall call{node.op, {}, node.attributes, std::vector<EagerTensor>(node.outputs.size())};
  for (const auto& input : inputs)
    call.inputs.push_back(input != nullptr ? input->tensor : EagerTensor());
  if (target != nullptr) call.outputs[0] = target->tensor;
  const auto serially = [node, opset, sources = CellsOf(inputs),
                         &settings = runtime.history->settings](SerialRunner& serial) {
    return RunNodeSerially(node, opset, sources, settings, serial);
  };

  absl::StatusOr<Issued> issued = runtime.eager.at(opset)->Issue(std::move(call));
  if (!issued.ok()) {
    CheckStated(step, issued.status(), *runtime.history);
    if (step.error) return {};
    if (IsExcused(issued.status(), *runtime.history)) {
      CountSkip("result: the step met a fault, a shortage, a cancellation or a close");
      return {};
    }
    NoteRefusal(step, issued.status());
    CheckLater(Journal::kLast,
               [serially, failure = Failure(issued.status()),
                valid = workload_.test_case().valid](SerialRunner& serial) -> Verdict {
                 if (!valid && IsBadInput(failure.status())) return failure.status();
                 if (IsBadInput(failure.status()) && !serially(serial)) {
                   CountSkip("result: serial execution refuses the step too");
                   return std::nullopt;
                 }
                 return Finding{"unexpected-error: eager", failure.status().ToString()};
               });
    return {};
  }
  Tensors outputs;
  for (const EagerTensor& output : issued->outputs)
    outputs.push_back(outputs.empty() && target != nullptr ? target : NewHandle(output, runtime));
  CheckLater(issued->completion.sequence(),
             [serially, targets = CellsOf(outputs)](SerialRunner& serial) {
               const auto results = targets[0]->failed ? std::nullopt : serially(serial);
               for (size_t i = 0; i < targets.size(); ++i) {
                 targets[i]->failed = !results;
                 if (results) targets[i]->value = (*results)[i];
               }
               return Verdict(std::nullopt);
             });
  return outputs;
}

void Client::Read(const TensorHandle& tensor) {
  ReadOne(tensor);
  for (const auto& other : tensor.other_outputs) ReadOne(*other);
}

void Client::ReadOne(const TensorHandle& tensor) {
  const Future<Tensor> future = tensor.tensor.Fetch();
  const absl::StatusOr<Tensor> read = future.Get();
  const bool excused = !read.ok() && IsExcused(read.status(), *tensor.history);
  if (excused) CountSkip("result: the step met a fault, a shortage, a cancellation or a close");
  // These concern the read rather than the tensor.
  if (excused && (absl::IsCancelled(read.status()) || absl::IsFailedPrecondition(read.status())))
    return;
  CheckLater(future.sequence(),
             [cell = tensor.cell, failure = Failure(read.status()), seen = read.value_or(Tensor()),
              excused](SerialRunner&) -> Verdict {
               if (failure) {
                 cell->seen_to_fail = true;
                 if (excused || (cell->failed && IsBadInput(failure.status()))) return std::nullopt;
                 return Finding{"unexpected-error: read", failure.status().ToString()};
               }
               if (cell->failed || cell->seen_to_fail)
                 return Finding{"error-lost", "a tensor whose operator failed was read"};
               return CheckSameBits("differs-from-serial: eager", "the tensor", cell->value, seen);
             });
}

}  // namespace temper
