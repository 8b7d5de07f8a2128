#include "runtime/train/step_graph.h"

#include "runtime/autodiff/gradient.h"
#include "runtime/autodiff/training_form.h"
#include "runtime/base/status.h"
#include "runtime/graph/structure.h"
#include "runtime/train/digest.h"
#include "runtime/train/example_set.h"
#include "runtime/train/fixed_constants.h"
#include "runtime/train/mixed_precision.h"

namespace temper {
namespace {

// Returns the floating-point initializers that are neither scalars nor running statistics.
std::set<ValueId> UsualCandidates(const TrainingForm& form) {
  std::set<ValueId> ids;
  for (ValueId id = 0; id < std::ssize(form.graph.values); ++id) {
    const Tensor& constant = form.graph.values[id].constant;
    if (constant.present() && IsFloat(constant.dtype()) && constant.type().rank() > 0 &&
        !form.statistics.contains(id))
      ids.insert(id);
  }
  return ids;
}

// Returns the weights in the model's order, and notes in `step` what it leaves out as constants.
absl::StatusOr<std::vector<ValueId>> ChooseWeights(const TrainingForm& form,
                                                   const std::vector<std::string>& parameters,
                                                   std::set<std::string> named, StepGraph& step) {
  named.insert(parameters.begin(), parameters.end());
  const std::set<ValueId> usual = parameters.empty() ? UsualCandidates(form) : std::set<ValueId>();
  const std::map<ValueId, std::string_view> fixed = FindFixedConstants(form.graph, usual);
  std::vector<ValueId> ids;
  for (ValueId id = 0; id < std::ssize(form.graph.values); ++id) {
    const Value& value = form.graph.values[id];
    if (!value.constant.present()) continue;
    if (named.erase(value.name) > 0 || (usual.contains(id) && !fixed.contains(id))) {
      ids.push_back(id);
    } else if (fixed.contains(id)) {
      step.fixed[value.name] = fixed.at(id);
    }
  }
  if (!named.empty()) return Invalid("the model has no weight '", *named.begin(), "'");
  return ids;
}

// Returns the Gather node that looks up rows of the weight, if that is the weight's only use.
std::optional<Node> RowLookup(const Graph& graph, const Uses& uses, ValueId weight) {
  if (uses.sole_reader(weight) == Uses::kNoNode) return std::nullopt;
  const Node& node = graph.nodes[uses.sole_reader(weight)];
  if (node.op != "Gather" || node.inputs[0] != weight) return std::nullopt;
  // A negative axis counts from the end.
  const int64_t axis = NodeContext{node}.Int("axis");
  if (axis != 0 && axis != -graph.values[weight].constant.type().rank()) return std::nullopt;
  return node;
}

// Removes from a sorted model two things in which programs that train it alike may differ: the
// outputs after the loss, and the name that they gave to WithCrossEntropy.
Graph WithUniformPorts(Graph model) {
  model.outputs.resize(1);
  for (const Node& node : model.nodes) {
    if (node.op != kCrossEntropyOp || node.output(0) != model.outputs[0].value) continue;
    const auto labels = std::ranges::find(model.inputs, node.input(1), &Port::value);
    if (labels != model.inputs.end()) labels->name = kLabelsInput;
  }
  return model;
}

}  // namespace

absl::StatusOr<StepGraph> BuildStepGraph(Graph model, const std::vector<std::string>& parameters,
                                         const Registry& registry,
                                         const std::set<std::string>& also_trained,
                                         Precision precision) {
  ABSL_RETURN_IF_ERROR(PrepareForGradients(model, registry));
  ABSL_ASSIGN_OR_RETURN(TrainingForm form, ToTrainingForm(model));
  StepGraph step;
  ABSL_ASSIGN_OR_RETURN(const std::vector<ValueId> candidates,
                        ChooseWeights(form, parameters, also_trained, step));
  Graph& graph = form.graph;
  graph.outputs.resize(1);
  const auto add_output = [&](ValueId id) {
    graph.outputs.push_back({graph.values[id].name, id});
    return static_cast<int>(graph.outputs.size()) - 1;
  };

  const bool is_mixed = precision != Precision::kFp32;
  ValueId loss = graph.outputs[0].value, scale = kNoValue;
  if (is_mixed) {
    ComputeProductsIn(precision == Precision::kFp16 ? DType::kFloat16 : DType::kBFloat16, graph);
    scale = graph.AddValue({"training/loss_scale"});
    loss = AppendScaledLoss(graph, loss, scale);
  }

  const Uses uses(graph);
  // The sparse gradient of a weight is the gradient of the rows that were looked up.
  std::vector<std::optional<Node>> lookups;
  std::vector<ValueId> wrt;
  wrt.reserve(candidates.size());
  for (const ValueId id : candidates)
    wrt.push_back(lookups.emplace_back(RowLookup(graph, uses, id)) ? lookups.back()->outputs[0]
                                                                   : id);
  const Seed seed{loss, AppendFilled(graph, loss, 1)};
  std::vector<ValueId> gradients =
      AppendGradients(graph, {&seed, 1}, wrt, registry, /*fill=*/false);

  std::map<ValueId, StepGraph::Weight> changed;
  for (size_t i = 0; i < candidates.size(); ++i) {
    const std::string& name = graph.values[candidates[i]].name;
    if (gradients[i] == kNoValue && (!parameters.empty() || also_trained.contains(name)))
      return Invalid("the loss does not depend on '", name, "'");
    if (gradients[i] == kNoValue) continue;
    if (is_mixed)
      gradients[i] =
          AppendUnscaled(graph, gradients[i], graph.values[candidates[i]].constant.dtype(), scale);
    changed[candidates[i]].gradient = add_output(gradients[i]);
    if (lookups[i]) changed[candidates[i]].rows = add_output(lookups[i]->inputs[1]);
  }
  for (const auto& [id, last] : form.assigned) changed[id].assigned = add_output(last);
  if (changed.empty()) return Invalid("the loss depends on no weight of the model");
  std::erase(gradients, kNoValue);
  if (is_mixed) step.overflow = add_output(AppendTotal(graph, gradients));

  // The key declares no shape. That defers planning to the first run, when it is known which of a
  // batch's tensors are on the GPU already.
  graph.inputs.push_back({"key", form.key, DeclaredType{DType::kInt64}});
  if (is_mixed) graph.inputs.push_back({"loss scale", scale, DeclaredType::Exactly(TensorType())});
  std::set<std::string> names;
  for (auto& [id, weight] : changed) {
    weight.name = graph.values[id].name;
    names.insert(weight.name);
    weight.initial = std::exchange(graph.values[id].constant, {});
    graph.inputs.push_back({weight.name, id, DeclaredType::Exactly(weight.initial.type())});
    step.weights.push_back(std::move(weight));
  }
  step.model_digest = DigestOf(WithUniformPorts(std::move(model)), names);
  step.graph = std::move(graph);
  return step;
}

}  // namespace temper
