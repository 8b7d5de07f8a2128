#include "repro/step_runner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"

#include "repro/oracles/onnx_check.h"
#include "repro/oracles/reference_check.h"
#include "repro/test_data.h"
#include "runtime/graph/structure.h"

namespace temper {
namespace {

// The operator in a message such as "node 'y' (Conv): ...", for a signature.
std::string_view OperatorIn(std::string_view message) {
  const size_t open = message.find("' (");
  if (open == std::string_view::npos) return "graph";
  message.remove_prefix(open + 3);
  return message.substr(0, message.find(')'));
}

// Stated values are typed by people, to about six digits.
constexpr Closeness kStatedCloseness = {.relative = 1e-5, .absolute = 0};

void Count(const Graph& graph, std::span<const Tensor> values, RunStatistics& statistics) {
  ++statistics.graphs_compared;
  statistics.nodes += std::ssize(graph.nodes);
  for (const Node& node : graph.nodes)
    ++statistics.tensor_sizes[values[node.outputs[0]].elements()];
}

}  // namespace

Verdict StepRunner::Run(const Step& step) {
  if (step.action == Step::Action::kClose) {
    sessions_.erase(step.session);
    return std::nullopt;
  }
  if (step.action == Step::Action::kOverwrite) {
    Overwrite(results_.at(step.result));
    return std::nullopt;
  }
  if (!step.session.empty()) return RunSession(step, sessions_.at(step.session));

  ABSL_ASSIGN_OR_RETURN(Compiled compiled, Compile(case_.graphs.at(step.graph)));
  if (step.action == Step::Action::kRun && compiled.session.ok()) return RunSession(step, compiled);
  if (step.error || !compiled.session.ok())
    return Judge(step, compiled.session.status(), compiled.graph, {});
  sessions_.insert_or_assign(step.as, std::move(compiled));
  return std::nullopt;
}

absl::StatusOr<StepRunner::Compiled> StepRunner::Compile(const CaseGraph& source) const {
  Compiled compiled{&source, source.graph, nullptr};
  Graph& graph = compiled.graph;
  graph.inputs.clear();
  for (const Port& input : source.graph.inputs) {
    const auto data = source.data.find(input.name);
    if (data == source.data.end() || !data->second.constant || input.value == kNoValue) {
      graph.inputs.push_back(input);
    } else {
      ABSL_ASSIGN_OR_RETURN(graph.values[input.value].constant, Make(data->second, 0));
    }
  }
  // The runtime's weights lie in its own, guarded memory.
  Graph tested = graph;
  for (Value& value : tested.values) {
    ABSL_ASSIGN_OR_RETURN(value.constant, value.constant.Clone(bench_.runtime->allocator().get()));
  }
  compiled.session =
      Session::Compile(bench_.runtime, std::move(tested), {.kernels = case_.runtime.kernels});
  return compiled;
}

const Tensor& StepRunner::Earlier(const std::string& from) const {
  const size_t dot = from.find('.');
  return results_.at(from.substr(0, dot)).at(from.substr(dot + 1));
}

absl::StatusOr<Tensor> StepRunner::Make(const CaseTensor& tensor, int64_t seed) const {
  if (tensor.literal.present()) return tensor.literal;
  if (!tensor.from.empty()) return Earlier(tensor.from).Clone();
  if (std::cmp_greater(tensor.type.bytes(), case_.runtime.memory_limit))
    return Invalid(tensor.type.ToString(), " is larger than runtime.memory_limit");
  return MakeFilled(
      tensor.type,
      {tensor.fill.rule, static_cast<int64_t>(static_cast<uint64_t>(tensor.fill.seed) + seed)});
}

absl::StatusOr<TensorMap> StepRunner::MakeInputs(const Step& step, const Compiled& compiled) const {
  ByName<CaseTensor> sources = step.inputs;
  for (int64_t position = 0; const Port& input : compiled.graph.inputs) {
    ++position;
    if (const auto data = compiled.source->data.find(input.name);
        data != compiled.source->data.end())
      sources.insert(*data);
    if (sources.contains(input.name) || std::ranges::count(step.omit, input.name) > 0) continue;
    const std::optional<Dims> dims = input.declared->FixedDims();
    if (!dims)
      return Invalid("input '", input.name, "' has no fixed shape, so its data needs a 'shape'");
    ABSL_ASSIGN_OR_RETURN(TensorType type, TensorType::Make(input.declared->dtype, *dims));
    sources.emplace(input.name, CaseTensor{std::move(type), {FillRule::kUniform, position}});
  }
  for (const std::string& name : step.omit) sources.erase(name);
  TensorMap inputs;
  for (const auto& [name, source] : sources) {
    ABSL_ASSIGN_OR_RETURN(inputs[name],
                          InContext(Make(source, step.seed), absl::StrCat("input '", name, "'")));
  }
  return inputs;
}

Verdict StepRunner::RunSession(const Step& step, Compiled& compiled) {
  ABSL_ASSIGN_OR_RETURN(const TensorMap inputs, MakeInputs(step, compiled));
  TensorMap given;
  for (const auto& [name, tensor] : inputs) {
    // A result that is fed back is passed as the very tensor that the runtime returned.
    const auto stated = step.inputs.find(name);
    const std::string from = stated == step.inputs.end() ? "" : stated->second.from;
    ABSL_ASSIGN_OR_RETURN(given[name], from.empty()
                                           ? tensor.Clone(bench_.runtime->allocator().get())
                                           : Earlier(from));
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
  if (status.ok())
    return Finding{"mistake-accepted", absl::StrCat("expected an error with '", *step.error,
                                                    "', but the step succeeded")};
  const std::string message(status.message());
  if (!IsBadInput(status))
    return Finding{absl::StrCat("internal-error: ", message.substr(0, message.find(':'))), message};
  if (step.error) {
    if (!absl::StrContains(message, *step.error))
      return Finding{"wrong-error",
                     absl::StrCat("expected an error with '", *step.error, "', got: ", message)};
    ++bench_.statistics.clean_errors;
    return std::nullopt;
  }
  // ONNX's checker alone cannot tell: it accepts many graphs that are wrong.
  if (!case_.valid || absl::IsResourceExhausted(status) || !SortNodes(graph).ok() ||
      !AskOnnx(graph, inputs).ok())
    return status;
  return Finding{absl::StrCat("valid-graph-refused: ", OperatorIn(message)), message};
}

Verdict StepRunner::Check(const Step& step, Compiled& compiled, const TensorMap& inputs,
                          const std::vector<Tensor>& outputs) {
  Graph& graph = compiled.graph;
  ABSL_RETURN_IF_ERROR(SortNodes(graph));
  ABSL_ASSIGN_OR_RETURN(const InferredTypes inferred,
                        InContext(AskOnnx(graph, inputs), "ONNX rejects the graph"));
  ABSL_ASSIGN_OR_RETURN(const ReferenceResult walk,
                        CheckAgainstReference(graph, inputs, bench_.recorder.Take(), outputs,
                                              bench_.generators, bench_.reference));
  if (walk.finding) return walk.finding;
  if (std::optional<Finding> finding = CheckShapes(graph, inferred, walk.values)) return finding;
  if (!std::exchange(compiled.counted, true)) Count(graph, walk.values, bench_.statistics);

  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto stated = step.expect.find(graph.outputs[i].name);
    if (stated == step.expect.end()) continue;
    ABSL_ASSIGN_OR_RETURN(const Tensor expected, Make(stated->second, 0));
    if (const std::optional<std::string> difference =
            FindDifference(expected, outputs[i], kStatedCloseness)) {
      return Finding{"unexpected-output",
                     absl::StrCat("output '", stated->first, "': ", *difference)};
    }
  }
  return std::nullopt;
}

// Does what a caller may do with its own tensors.
void StepRunner::Overwrite(TensorMap& result) const {
  for (auto& [name, tensor] : result) {
    if (bench_.guarded != nullptr) bench_.guarded->SetWritable(tensor.bytes().data(), true);
    std::ranges::fill(tensor.mutable_bytes(), std::byte{1});
  }
}

}  // namespace temper
