#include "runtime/plan/split.h"

#include <algorithm>
#include <utility>

namespace temper {

std::optional<Plan::Rest> SplitOffUntyped(Graph& graph, const Registry& registry) {
  const auto typed = [&](const Node& node) {
    return graph.values[node.outputs[0]].type.has_value();
  };
  if (std::ranges::all_of(graph.nodes, typed)) return std::nullopt;

  Plan::Rest rest{{.name = graph.name,
                   .opset = graph.opset,
                   .values = graph.values,
                   .outputs = std::exchange(graph.outputs, {})}};
  for (Node& node : std::exchange(graph.nodes, {}))
    (typed(node) ? graph : rest.graph).nodes.push_back(std::move(node));

  std::vector<int> port_of(graph.values.size(), -1);
  const auto hand_over = [&](ValueId id, bool decides_shape) {
    if (id == kNoValue || !graph.values[id].type || graph.values[id].constant.present()) return;
    if (port_of[id] < 0) {
      port_of[id] = static_cast<int>(graph.outputs.size());
      graph.outputs.push_back({graph.values[id].name, id});
      rest.decides_shape.push_back(false);
    }
    if (decides_shape) rest.decides_shape[port_of[id]] = true;
  };
  for (const Node& node : rest.graph.nodes) {
    const OpDef& def = *registry.FindOp(node.op);
    for (size_t i = 0; i < node.inputs.size(); ++i)
      hand_over(node.inputs[i], def.RoleOf(i) == Role::kShape);
  }
  for (const Port& output : rest.graph.outputs) hand_over(output.value, false);
  rest.graph.inputs = graph.outputs;
  return rest;
}

}  // namespace temper
