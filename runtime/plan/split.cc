#include "runtime/plan/split.h"

#include <algorithm>
#include <utility>

#include "runtime/op/resolve.h"

namespace temper {
namespace {

class Splitter {
 public:
  Splitter(Graph& graph, const Registry& registry)
      : graph_(graph),
        registry_(registry),
        remainder_{{.name = graph.name,
                    .opset = graph.opset,
                    .values = graph.values,
                    .outputs = std::exchange(graph.outputs, {})}},
        port_of_(graph.values.size(), -1),
        decides_shape_(graph.values.size()) {}

  Plan::Remainder Split() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      const OpDef& def = *registry_.FindOp(node.op);
      if (graph_.values[node.outputs[0]].type) {
        graph_.nodes.push_back(std::move(node));
      } else if (def.control != nullptr && HasTypedInputs(graph_, node)) {
        AddCall(std::move(node));
      } else {
        for (size_t i = 0; i < node.inputs.size(); ++i) {
          HandOver(node.inputs[i]);
          if (node.inputs[i] != kNoValue && def.RoleOf(i) == Role::kShape && !def.is_composite())
            decides_shape_[node.inputs[i]] = true;
        }
        remainder_.graph.nodes.push_back(std::move(node));
      }
    }
    for (const Port& output : remainder_.graph.outputs) HandOver(output.value);
    remainder_.graph.inputs = graph_.outputs;
    for (const Plan::Call& call : remainder_.calls) {
      for (const ValueId id : call.node.outputs) {
        if (id != kNoValue) remainder_.graph.inputs.push_back({graph_.values[id].name, id});
      }
    }
    for (const Port& input : remainder_.graph.inputs)
      remainder_.decides_shape.push_back(decides_shape_[input.value]);
    return std::move(remainder_);
  }

 private:
  // Makes a computed value an output of `graph_`, so that the remainder gets it. Returns the index
  // of that output, or -1 for a value that is absent, constant or computed by the remainder.
  int HandOver(ValueId id) {
    if (id == kNoValue || !graph_.values[id].type || graph_.values[id].constant.present())
      return -1;
    if (port_of_[id] < 0) {
      port_of_[id] = static_cast<int>(graph_.outputs.size());
      graph_.outputs.push_back({graph_.values[id].name, id});
    }
    return port_of_[id];
  }

  void AddCall(Node node) {
    Plan::Call& call = remainder_.calls.emplace_back(std::move(node));
    for (const ValueId id : call.node.inputs) {
      call.ports.push_back(HandOver(id));
      call.constants.push_back(id == kNoValue ? Tensor() : graph_.values[id].constant);
    }
  }

  Graph& graph_;
  const Registry& registry_;
  Plan::Remainder remainder_;
  std::vector<int> port_of_;
  std::vector<bool> decides_shape_;
};

}  // namespace

std::optional<Plan::Remainder> SplitOffUntyped(Graph& graph, const Registry& registry) {
  const auto typed = [&](const Node& node) {
    return graph.values[node.outputs[0]].type.has_value();
  };
  if (std::ranges::all_of(graph.nodes, typed)) return std::nullopt;
  return Splitter(graph, registry).Split();
}

}  // namespace temper
