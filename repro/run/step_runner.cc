#include "repro/run/step_runner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"

#include "repro/oracles/gradient_check.h"
#include "repro/oracles/onnx_check.h"
#include "repro/oracles/reference_check.h"
#include "repro/run/step_log.h"
#include "runtime/autodiff/gradient.h"
#include "runtime/graph/structure.h"
#include "runtime/session/facilities.h"

namespace temper {
namespace {

// The operator in a message such as "node 'y' (Conv): ...", for a signature.
std::string_view OperatorIn(std::string_view message) {
  const size_t open = message.find("' (");
  if (open == std::string_view::npos) return "graph";
  message.remove_prefix(open + 3);
  return message.substr(0, message.find(')'));
}

// The values keep their ids.
Graph WithoutGradients(Graph graph) {
  const Uses uses(graph);
  std::erase_if(graph.outputs, [&](const Port& output) {
    return uses.producer(output.value) != Uses::kNoNode &&
           IsForTraining(graph.nodes[uses.producer(output.value)].op);
  });
  std::erase_if(graph.nodes, [](const Node& node) {
    return node.op == kGradientOp || node.op == kAccumulateOp;
  });
  return graph;
}

void Count(const Graph& graph, std::span<const Tensor> values, RunStatistics& statistics) {
  ++statistics.graphs_compared;
  statistics.nodes += std::ssize(graph.nodes);
  for (const Node& node : graph.nodes)
    ++statistics.tensor_sizes[values[node.outputs[0]].elements()];
}

}  // namespace

Verdict StepRunner::Run(const Step& step) {
  // The step that was to define a name may have been refused.
  for (const std::string& name : NamesUsed(step)) {
    if (name != kMainRuntime && !sessions_.contains(name) && !results_.contains(name))
      return std::nullopt;
  }
  NoteStep(step, StepEvent::kTaken);
  if (step.action == Step::Action::kOverwrite) {
    Overwrite(results_.at(step.on.name));
    return std::nullopt;
  }
  if (step.graph.empty()) return RunSession(step, sessions_.at(step.on.name));

  ABSL_ASSIGN_OR_RETURN(Compiled compiled, Compile(case_.graphs.at(step.graph)));
  if (step.action == Step::Action::kRun && compiled.session.ok()) return RunSession(step, compiled);
  if (step.error || !compiled.session.ok())
    return Judge(step, compiled.session.status(), compiled.graph, {});
  sessions_.insert_or_assign(step.as, std::move(compiled));
  return std::nullopt;
}

absl::StatusOr<StepRunner::Compiled> StepRunner::Compile(const CaseGraph& source) const {
  ABSL_ASSIGN_OR_RETURN(Graph graph, data_.ForSession(source, bench_.reference.registry));
  Compiled compiled{&source, graph, nullptr};
  // The runtime's weights lie in its own, guarded memory.
  for (Value& value : graph.values) {
    ABSL_ASSIGN_OR_RETURN(value.constant, value.constant.Clone(bench_.runtime->allocator().get()));
  }
  compiled.session =
      Session::Compile(bench_.runtime, std::move(graph), {.kernels = case_.runtime.kernels});
  return compiled;
}

Verdict StepRunner::RunSession(const Step& step, Compiled& compiled) {
  ABSL_ASSIGN_OR_RETURN(TensorMap inputs, data_.Inputs(step, *compiled.source));
  TensorMap given;
  for (auto& [name, tensor] : inputs) {
    // A result that is fed back is passed as the very tensor that the runtime returned.
    const auto stated = step.inputs.find(name);
    if (stated != step.inputs.end() && !stated->second.from.empty()) {
      given[name] = std::exchange(tensor, tensor.Clone().value());
    } else {
      ABSL_ASSIGN_OR_RETURN(given[name], tensor.Clone(bench_.runtime->allocator().get()));
    }
  }
  bench_.recorder.Take();
  const absl::StatusOr<std::vector<Tensor>> outputs = (*compiled.session)->Run(given);
  if (step.error || !outputs.ok()) return Judge(step, outputs.status(), compiled.graph, inputs);

  ABSL_ASSIGN_OR_RETURN(std::optional<Finding> finding, Check(step, compiled, inputs, *outputs));
  if (finding) return finding;
  std::vector<const std::byte*> blocks;
  for (const auto& [name, tensor] : given) blocks.push_back(tensor.bytes().data());
  TensorMap result;
  for (size_t i = 0; i < outputs->size(); ++i) {
    const std::string& name = compiled.graph.outputs[i].name;
    const Tensor& output = result[name] = (*outputs)[i];
    if (output.elements() > 0 && std::ranges::count(blocks, output.bytes().data()) > 0) {
      return Finding{
          "aliased-output",
          absl::StrCat("output '", name, "' shares its memory with an input or another output")};
    }
    blocks.push_back(output.bytes().data());
  }
  if (!step.as.empty()) results_.insert_or_assign(step.as, std::move(result));
  return std::nullopt;
}

// Decides on a step that failed or was meant to.
Verdict StepRunner::Judge(const Step& step, const absl::Status& status, Graph& graph,
                          const TensorMap& inputs) {
  const std::string message(status.message());
  if (!status.ok() && !IsBadInput(status))
    return bench_.recorder.Take().bad_plan.value_or(InternalError(status));
  NoteIfStated(step, status);
  if (!step.error) NoteRefusal(step, status);
  if (step.error) {
    ++bench_.statistics.clean_errors;
    return CheckStatedError(*step.error, status);
  }
  if (case_.valid && absl::IsUnimplemented(status) && absl::StrContains(message, "no gradient"))
    return CheckGradientRefusal(status, bench_.reference.registry);
  // ONNX's checker alone cannot tell: it accepts many graphs that are wrong.
  if (!case_.valid || absl::IsResourceExhausted(status) || !SortNodes(graph).ok() ||
      !AskOnnx(WithoutGradients(graph), inputs).ok())
    return status;
  return Finding{absl::StrCat("valid-graph-refused: ", OperatorIn(message)), message};
}

Verdict StepRunner::Check(const Step& step, Compiled& compiled, const TensorMap& inputs,
                          const std::vector<Tensor>& outputs) {
  Graph& graph = compiled.graph;
  const RunRecord record = bench_.recorder.Take();
  if (record.bad_plan) return record.bad_plan;
  ABSL_RETURN_IF_ERROR(SortNodes(graph));
  const Graph forward = compiled.source->differentiated ? WithoutGradients(graph) : Graph();
  const Graph& model = compiled.source->differentiated ? forward : graph;
  if (bench_.on_record) bench_.on_record(model, record);
  const absl::StatusOr<InferredTypes> inferred = AskOnnx(model, inputs);
  if (!inferred.ok()) return JudgeRejectedGraph(model, inputs, inferred.status());
  ABSL_ASSIGN_OR_RETURN(
      const ReferenceResult walk,
      CheckAgainstReference(graph, inputs, record, outputs, bench_.generators, bench_.reference));
  if (walk.finding) return walk.finding;
  if (std::optional<Finding> finding = CheckShapes(model, *inferred, walk.values)) return finding;
  if (!std::exchange(compiled.counted, true)) Count(model, walk.values, bench_.statistics);
  if (compiled.source->differentiated) {
    const GradientResult gradients =
        CheckGradients(*compiled.source, walk.values, bench_.runtime->facilities()->registry);
    ++bench_.statistics.gradients_compared;
    bench_.statistics.gradients_confirmed += gradients.confirmed ? 1 : 0;
    if (gradients.finding) return gradients.finding;
  }

  ABSL_ASSIGN_OR_RETURN(const TensorMap expected, data_.Expected(step));
  NoteStep(step, StepEvent::kOutputsCompared);
  return expected.empty() ? std::nullopt : CheckExpected(expected, ByPort(graph.outputs, outputs));
}

// Does what a caller may do with its own tensors.
void StepRunner::Overwrite(TensorMap& result) const {
  for (auto& [name, tensor] : result) {
    if (bench_.guarded != nullptr) bench_.guarded->SetWritable(tensor.bytes().data(), true);
    std::ranges::fill(tensor.mutable_bytes(), std::byte{1});
  }
}

}  // namespace temper
