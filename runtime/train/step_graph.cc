#include "runtime/train/step_graph.h"

#include "absl/status/status_macros.h"

#include "runtime/base/status.h"
#include "runtime/graph/structure.h"
#include "runtime/op/gradient.h"
#include "runtime/train/differentiate.h"
#include "runtime/train/forms.h"

namespace temper {
namespace {

absl::StatusOr<std::vector<ValueId>> Candidates(const TrainingForm& form,
                                                const std::vector<std::string>& parameters) {
  std::set<std::string> missing(parameters.begin(), parameters.end());
  std::set<ValueId> settings = form.statistics;
  for (const Node& node : form.graph.nodes) {
    if (node.op == "Pow") settings.insert(node.input(1));
  }
  std::vector<ValueId> ids;
  for (ValueId id = 0; id < std::ssize(form.graph.values); ++id) {
    const Value& value = form.graph.values[id];
    if (!value.constant.present()) continue;
    const bool is_usual = IsFloat(value.constant.dtype()) && value.constant.type().rank() > 0 &&
                          !settings.contains(id);
    if (parameters.empty() ? is_usual : missing.erase(value.name) > 0) ids.push_back(id);
  }
  if (!missing.empty()) return Invalid("the model has no weight '", *missing.begin(), "'");
  return ids;
}

// The node that looks up rows of the weight, if that is its only use.
std::optional<Node> RowLookup(const Graph& graph, const Uses& uses, ValueId weight) {
  if (uses.sole_reader(weight) == Uses::kNoNode) return std::nullopt;
  const Node& node = graph.nodes[uses.sole_reader(weight)];
  if (node.op != "Gather" || node.inputs[0] != weight || NodeContext{node}.Int("axis") != 0)
    return std::nullopt;
  return node;
}

}  // namespace

absl::StatusOr<StepGraph> BuildStepGraph(Graph model, const std::vector<std::string>& parameters,
                                         const Registry& registry) {
  ABSL_RETURN_IF_ERROR(PrepareForGradients(model, registry));
  ABSL_ASSIGN_OR_RETURN(TrainingForm form, ToTrainingForm(std::move(model)));
  ABSL_ASSIGN_OR_RETURN(const std::vector<ValueId> candidates, Candidates(form, parameters));
  Graph& graph = form.graph;
  graph.outputs.resize(1);
  const auto add_output = [&](ValueId id) {
    graph.outputs.push_back({graph.values[id].name, id});
    return static_cast<int>(graph.outputs.size()) - 1;
  };

  const Uses uses(graph);
  std::vector<std::optional<Node>> lookups;
  std::vector<ValueId> wrt;
  wrt.reserve(candidates.size());
  for (const ValueId id : candidates)
    wrt.push_back(lookups.emplace_back(RowLookup(graph, uses, id)) ? lookups.back()->outputs[0]
                                                                   : id);
  const Seed seed{graph.outputs[0].value, AppendFilled(graph, graph.outputs[0].value, 1)};
  const std::vector<ValueId> gradients =
      AppendGradients(graph, {&seed, 1}, wrt, registry, /*fill=*/false);

  std::map<ValueId, StepGraph::Weight> changed;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (gradients[i] == kNoValue && !parameters.empty())
      return Invalid("the loss does not depend on '", graph.NameOf(candidates[i]), "'");
    if (gradients[i] == kNoValue) continue;
    changed[candidates[i]].gradient = add_output(gradients[i]);
    if (lookups[i]) changed[candidates[i]].rows = add_output(lookups[i]->inputs[1]);
  }
  for (const auto& [id, last] : form.assigned) changed[id].assigned = add_output(last);
  if (changed.empty()) return Invalid("the loss depends on no weight of the model");

  // Its shape stays open, so that each plan is made for where the inputs lie.
  graph.inputs.push_back({"key", form.key, DeclaredType{DType::kInt64}});
  StepGraph step;
  for (auto& [id, weight] : changed) {
    weight.name = graph.values[id].name;
    weight.initial = std::exchange(graph.values[id].constant, {});
    graph.inputs.push_back({weight.name, id, DeclaredType::Exactly(weight.initial.type())});
    step.weights.push_back(std::move(weight));
  }
  step.graph = std::move(graph);
  return step;
}

}  // namespace temper
