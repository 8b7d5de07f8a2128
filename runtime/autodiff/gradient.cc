#include "runtime/autodiff/gradient.h"

#include "runtime/base/limits.h"
#include "runtime/base/status.h"
#include "runtime/graph/structure.h"
#include "runtime/op/resolve.h"

namespace temper {
namespace {

ValueId AddGradientValue(Graph& graph, ValueId of) {
  return graph.AddValue({absl::StrCat(graph.NameOf(of), "/gradient")});
}

// Collects the terms of each value's gradient. Every node that reads a value adds one.
class Terms {
 public:
  explicit Terms(Graph& graph) : graph_(graph), terms_(graph.values.size()) {}

  void Add(ValueId value, ValueId term) { terms_[value].push_back(term); }

  // Returns the sum of the terms of `value`, or kNoValue if it has none.
  ValueId Total(ValueId value) {
    if (value == kNoValue || terms_[value].empty()) return kNoValue;
    std::vector<ValueId>& terms = terms_[value];
    if (terms.size() > 1) {
      terms.insert(terms.begin(), value);
      graph_.nodes.push_back(
          {std::string(kAccumulateOp), terms, {AddGradientValue(graph_, value)}});
      terms = graph_.nodes.back().outputs;
    }
    return terms[0];
  }

 private:
  Graph& graph_;
  std::vector<std::vector<ValueId>> terms_;
};

// Returns, for each node, the indices of the inputs through which it depends on one of `wrt`.
std::vector<Dims> ActiveInputs(const Graph& graph, std::span<const ValueId> wrt,
                               const Registry& registry) {
  std::vector<bool> is_active(graph.values.size());
  for (const ValueId id : wrt) is_active[id] = true;
  std::vector<Dims> active;
  for (const Node& node : graph.nodes) {
    Dims& inputs = active.emplace_back();
    for (int64_t i = 0; i < std::ssize(node.inputs); ++i) {
      if (node.inputs[i] != kNoValue && is_active[node.inputs[i]] &&
          MayPassGradient(node, i, registry))
        inputs.push_back(i);
    }
    for (const ValueId id : node.outputs) {
      if (id != kNoValue && !inputs.empty()) is_active[id] = true;
    }
  }
  return active;
}

}  // namespace

absl::Status PrepareForGradients(Graph& graph, const Registry& registry) {
  ABSL_RETURN_IF_ERROR(SortNodes(graph));
  ABSL_RETURN_IF_ERROR(CheckWithoutTypes(graph, registry));
  if (graph.opset < kMinGradientOpset)
    return WithReason(Unsupported("there is no gradient before opset ", kMinGradientOpset,
                                  ", and the model has ", graph.opset),
                      reasons::kNoGradient);
  return graph.outputs.empty() ? Invalid("the graph has no output") : absl::OkStatus();
}

bool MayPassGradient(const Node& node, size_t input, const Registry& registry) {
  const OpDef* const def = registry.FindOp(node.op);
  // A user's registry may lack the operators that training adds. Compiling reports those.
  if (def == nullptr || input >= node.own_inputs()) return true;
  const DTypeSet dtypes = def->inputs[std::min(input, def->inputs.size() - 1)].dtypes;
  return def->RoleOf(input) == Role::kData && (dtypes.empty() || dtypes.contains(DType::kFloat32));
}

Attributes GradientAttributes(const Node& node, int opset, Dims wrt,
                              std::span<const Tensor> shapes) {
  Graph of{.name = "of", .opset = opset, .nodes = {node}};
  Node& copy = of.nodes[0];
  for (size_t i = 0; i < copy.inputs.size(); ++i) {
    if (copy.inputs[i] == kNoValue) continue;
    const std::string name = absl::StrCat("input ", i);
    const bool is_known = i < shapes.size() && shapes[i].present();
    copy.inputs[i] = is_known ? of.AddConstant(name, shapes[i])
                              : of.inputs.emplace_back(name, of.AddValue({name})).value;
  }
  for (size_t i = 0; i < copy.outputs.size(); ++i) {
    if (copy.outputs[i] != kNoValue) copy.outputs[i] = of.AddValue({absl::StrCat("output ", i)});
  }
  return {{"of", std::make_shared<const Graph>(std::move(of))}, {"wrt", std::move(wrt)}};
}

ValueId AppendFilled(Graph& graph, ValueId like, float value) {
  const ValueId filled = AddGradientValue(graph, like);
  graph.nodes.push_back({std::string(kAccumulateOp), {like}, {filled}, {{"otherwise", value}}});
  return filled;
}

std::vector<ValueId> AppendGradients(Graph& graph, std::span<const Seed> seeds,
                                     std::span<const ValueId> wrt, const Registry& registry,
                                     bool fill) {
  const std::vector<Dims> active = ActiveInputs(graph, wrt, registry);
  Terms terms(graph);
  for (const Seed& seed : seeds) terms.Add(seed.value, seed.gradient);
  for (size_t index = active.size(); index-- > 0;) {
    if (active[index].empty()) continue;
    const Node node = graph.nodes[index];
    std::vector<ValueId> given;
    given.reserve(node.outputs.size());
    for (const ValueId id : node.outputs) given.push_back(terms.Total(id));
    if (std::ranges::count(given, kNoValue) == std::ssize(given)) continue;
    Node backward{.op = std::string(kGradientOp),
                  .inputs = node.inputs,
                  .attributes = GradientAttributes(node, graph.opset, active[index]),
                  .name = std::string(graph.NameOf(node))};
    backward.inputs.insert(backward.inputs.end(), node.outputs.begin(), node.outputs.end());
    backward.inputs.insert(backward.inputs.end(), given.begin(), given.end());
    for (const int64_t i : active[index])
      terms.Add(node.inputs[i],
                backward.outputs.emplace_back(AddGradientValue(graph, node.inputs[i])));
    graph.nodes.push_back(std::move(backward));
  }
  std::vector<ValueId> gradients;
  for (const ValueId id : wrt) {
    const ValueId total = terms.Total(id);
    gradients.push_back(total == kNoValue && fill ? AppendFilled(graph, id, 0) : total);
  }
  return gradients;
}

}  // namespace temper
