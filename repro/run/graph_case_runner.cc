#include "repro/run/graph_case_runner.h"

#include <algorithm>
#include <utility>

#include "repro/oracles/gradient_check.h"
#include "repro/oracles/merge_check.h"
#include "repro/oracles/onnx_check.h"
#include "repro/oracles/reference_check.h"
#include "repro/oracles/skips.h"
#include "repro/run/encoded_run.h"
#include "repro/run/fresh_comparison.h"
#include "repro/run/resident_run.h"
#include "repro/run/step_log.h"
#include "repro/run/steps/standalone.h"
#include "runtime/autodiff/gradient.h"
#include "runtime/base/mix.h"
#include "runtime/graph/structure.h"
#include "runtime/session/shared_environment.h"

namespace temper {
namespace {

// Returns the operator that failed, for a signature, or "graph" if the error concerns no one node.
std::string FailedOperator(const absl::Status& status) {
  std::string op = DetailsOf(status).outer_op;
  return op.empty() ? "graph" : op;
}

// Returns the forward part of a differentiated graph, in which the values keep their ids.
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

// Returns the items of a sequence, or else the value itself.
std::vector<Tensor> TensorsIn(const Tensor& value) {
  return value.kind() == ValueKind::kSequence ? value.items() : std::vector{value};
}

void CountGraph(const Graph& graph, std::span<const Tensor> values, RunStatistics& statistics) {
  ++statistics.graphs_compared;
  statistics.nodes += std::ssize(graph.nodes);
  for (const Node& node : graph.nodes)
    ++statistics.tensor_sizes[values[node.outputs[0]].elements()];
}

}  // namespace

Verdict GraphCaseRunner::Run(const Step& step) {
  // The step that was to define a name may have been refused.
  for (const std::string& name : NamesUsed(step)) {
    if (name != kMainRuntime && !sessions_.contains(name) && !results_.contains(name))
      return std::nullopt;
  }
  NoteStep(step, StepEvent::kTaken);
  if (const auto verdict = TakeStandalone(case_, step, case_.runtime, *environment_.runtime))
    return *verdict;
  if (const auto* const overwrite = step.If<OverwriteStep>()) {
    Overwrite(results_.at(overwrite->result));
    snapshots_[overwrite->result] = Snapshot(results_.at(overwrite->result));
    return std::nullopt;
  }
  if (const auto* const run = step.If<RunStep>()) {
    const Verdict verdict = RunSession(step, sessions_.at(run->session));
    return IsClean(verdict) ? CheckEarlierResults() : verdict;
  }
  TEMPER_CHECK(step.Is<CompileStep>() || step.Is<RunGraphStep>());

  ABSL_ASSIGN_OR_RETURN(Compiled compiled, Compile(case_.graphs.at(step.graph())));
  if (step.is_run() && compiled.session.ok()) return RunSession(step, compiled);
  if (step.error() || !compiled.session.ok())
    return JudgeError(step, compiled.session.status(), compiled.graph, {});
  sessions_.insert_or_assign(step.as(), std::move(compiled));
  return std::nullopt;
}

absl::StatusOr<GraphCaseRunner::Compiled> GraphCaseRunner::Compile(const CaseGraph& source) const {
  ABSL_ASSIGN_OR_RETURN(Graph graph, data_.ForSession(source, environment_.reference.registry));
  Compiled compiled{&source, graph, nullptr};
  // The runtime's weights lie in its own, guarded memory.
  for (Value& value : graph.values) {
    ABSL_ASSIGN_OR_RETURN(value.constant,
                          value.constant.Clone(environment_.runtime->allocator().get()));
  }
  compiled.session =
      Session::Compile(environment_.runtime, std::move(graph), SessionOptionsOf(case_.runtime));
  return compiled;
}

Verdict GraphCaseRunner::RunSession(const Step& step, Compiled& compiled) {
  ABSL_ASSIGN_OR_RETURN(TensorMap inputs, data_.Inputs(step, *compiled.source));
  TensorMap given;
  for (auto& [name, tensor] : inputs) {
    // A result that is fed back is passed as the very tensor that the runtime returned.
    const auto stated = step.inputs().find(name);
    if (stated != step.inputs().end() && !stated->second.from.empty()) {
      given[name] = std::exchange(tensor, tensor.Clone().value());
    } else {
      ABSL_ASSIGN_OR_RETURN(given[name], Lend(name, tensor));
    }
  }
  environment_.recorder.Take();
  const absl::StatusOr<std::vector<Tensor>> outputs = (*compiled.session)->Run(given);
  const auto* const run = step.If<RunStep>();
  const bool is_doubtful = run != nullptr && run->doubtful && !step.error();
  if (!is_doubtful && (step.error() || !outputs.ok()))
    return JudgeError(step, outputs.status(), compiled.graph, inputs);

  Verdict verdict = is_doubtful ? JudgeDoubtfulRun(step, compiled, inputs, outputs)
                                : CheckOutputs(step, compiled, inputs, *outputs);
  if (IsClean(verdict) && run != nullptr && !is_doubtful)
    verdict = CheckHistory(*run, compiled, inputs, outputs);
  if (!IsClean(verdict) || !outputs.ok()) return verdict;
  const PlainRun plain = {compiled.graph, SessionOptionsOf(case_.runtime), inputs, *outputs};
  if (environment_.runtime->gpu() != nullptr) {
    const uint64_t seed = Mix(step.seed(), compiled.graph.values.size());
    verdict = CheckResidentRun(**compiled.session, plain, seed, environment_);
    if (!IsClean(verdict)) return verdict;
  }
  if (case_.encoding && (compiled.source->differentiated || is_doubtful)) {
    CountSkip("encoding: the graph is differentiated, or the run may be invalid");
  } else if (case_.encoding && encoded_.insert(compiled.source).second) {
    verdict = CheckEncodedRun(*case_.encoding, plain, environment_);
    if (!IsClean(verdict)) return verdict;
  }
  std::vector<const std::byte*> blocks;
  for (const auto& [name, value] : given) {
    for (const Tensor& tensor : TensorsIn(value)) blocks.push_back(tensor.bytes().data());
  }
  TensorMap result;
  for (size_t i = 0; i < outputs->size(); ++i) {
    const std::string& name = compiled.graph.outputs[i].name;
    result[name] = (*outputs)[i];
    for (const Tensor& output : TensorsIn((*outputs)[i])) {
      if (output.elements() > 0 && std::ranges::count(blocks, output.bytes().data()) > 0) {
        return Finding{
            "aliased-output",
            absl::StrCat("output '", name, "' shares its memory with an input or another output")};
      }
      blocks.push_back(output.bytes().data());
    }
  }
  if (!step.as().empty()) snapshots_[step.as()] = Snapshot(result);
  if (run != nullptr) TakeBack(step, std::move(given));
  if (!step.as().empty()) results_.insert_or_assign(step.as(), std::move(result));
  return std::nullopt;
}

Verdict GraphCaseRunner::JudgeError(const Step& step, const absl::Status& status, Graph& graph,
                                    const TensorMap& inputs) {
  if (!status.ok() && !IsBadInput(status))
    return environment_.recorder.Take().bad_plan.value_or(InternalError(status));
  NoteIfStated(step, status);
  if (!step.error()) NoteRefusal(step, status);
  if (step.error()) {
    ++environment_.statistics.clean_errors;
    return CompareWithStatedError(*step.error(), status);
  }
  if (case_.expect == Expectation::kEither) {
    CountSkip("refusal: the case's graph may or may not be valid");
    return std::nullopt;
  }
  if (case_.is_valid() && HasReason(status, reasons::kNoGradient))
    return CheckGradientRefusal(status, environment_.reference.registry);
  // ONNX's checker accepts many wrong graphs, so the case's author must call the graph valid too.
  if (!case_.is_valid() || absl::IsResourceExhausted(status) || !SortNodes(graph).ok() ||
      !AskOnnx(WithoutGradients(graph), inputs).ok())
    return status;
  return Finding{absl::StrCat("valid-graph-refused: ", FailedOperator(status)),
                 std::string(status.message())};
}

Verdict GraphCaseRunner::CheckOutputs(const Step& step, Compiled& compiled, const TensorMap& inputs,
                                      const std::vector<Tensor>& outputs) {
  Graph& graph = compiled.graph;
  const RunRecord record = environment_.recorder.Take();
  if (record.bad_plan) return record.bad_plan;
  ABSL_RETURN_IF_ERROR(SortNodes(graph));
  const Graph forward = compiled.source->differentiated ? WithoutGradients(graph) : Graph();
  const Graph& model = compiled.source->differentiated ? forward : graph;
  if (environment_.on_record) environment_.on_record(model, record);
  const absl::StatusOr<InferredTypes> inferred = AskOnnx(model, inputs);
  if (!inferred.ok()) return JudgeRejectedGraph(model, inputs, inferred.status());
  ABSL_ASSIGN_OR_RETURN(const ReferenceResult reference,
                        CheckAgainstReference(graph, inputs, record, outputs,
                                              environment_.generators, environment_.reference));
  if (reference.finding) return reference.finding;
  if (std::optional<Finding> finding = CheckShapes(model, *inferred, reference.values))
    return finding;
  if (Verdict merged = CheckMergedNodes(graph, record, reference.values, environment_.reference);
      !IsClean(merged))
    return merged;
  if (environment_.evaluator != nullptr && case_.is_valid()) {
    std::optional<Finding> finding = environment_.evaluator->Check(model, reference.values);
    environment_.statistics.nodes_evaluated = environment_.evaluator->compared();
    if (finding) return finding;
  }
  Count(compiled, model, reference.values);
  if (compiled.source->differentiated) {
    const GradientResult gradients = CheckGradients(
        *compiled.source, reference.values, environment_.runtime->shared_environment()->registry);
    ++environment_.statistics.gradients_compared;
    environment_.statistics.gradients_confirmed += gradients.confirmed ? 1 : 0;
    if (gradients.finding) return gradients.finding;
  }

  ABSL_ASSIGN_OR_RETURN(const TensorMap expected, data_.Expected(step));
  NoteStep(step, StepEvent::kOutputsCompared);
  return expected.empty() ? std::nullopt : CheckExpected(expected, ByPort(graph.outputs, outputs));
}

void GraphCaseRunner::Count(Compiled& compiled, const Graph& graph,
                            std::span<const Tensor> values) const {
  if (!std::exchange(compiled.counted, true)) CountGraph(graph, values, environment_.statistics);
}

void GraphCaseRunner::Overwrite(TensorMap& result) const {
  for (const auto& [name, value] : result) {
    for (Tensor& tensor : TensorsIn(value)) {
      if (environment_.guarded != nullptr)
        environment_.guarded->SetWritable(tensor.bytes().data(), true);
      std::ranges::fill(tensor.mutable_bytes(), std::byte{1});
    }
  }
}

}  // namespace temper
