#include "kernels/fusions/pattern.h"

namespace temper {

void Pattern::ForEach(Graph& graph, const Environment& environment, DType dtype,
                      std::span<const Match> matches) {
  Pattern pattern(graph, environment);
  for (auto index = static_cast<int>(graph.nodes.size()); index-- > 0;) {
    const ValueId result = graph.nodes[index].outputs[0];
    if (pattern.erased_[index] || pattern.DTypeOf(result) != dtype) continue;
    for (const Match match : matches) {
      pattern.members_.assign(1, index);
      std::optional<Node> fused = match(pattern);
      if (!fused || pattern.IsEmpty(result)) continue;
      pattern.Replace(*std::move(fused));
      break;
    }
  }
  EraseNodes(graph, pattern.erased_);
}

const Node* Pattern::Peek(ValueId value, std::string_view op, int uses) const {
  if (value == kNoValue || uses_.producer(value) == Uses::kNoNode || uses_.count(value) != uses)
    return nullptr;
  const Node& node = graph_.nodes[uses_.producer(value)];
  return node.op == op ? &node : nullptr;
}

const Node* Pattern::Take(ValueId value, std::string_view op, int uses) {
  const Node* const node = Peek(value, op, uses);
  if (node != nullptr) members_.push_back(uses_.producer(value));
  return node;
}

ValueId Pattern::Besides(const Node* node, absl::FunctionRef<bool(ValueId)> other) {
  if (node == nullptr) return kNoValue;
  if (other(node->inputs[1])) return node->inputs[0];
  return other(node->inputs[0]) ? node->inputs[1] : kNoValue;
}

void Pattern::Replace(Node fused) {
  fused.name = std::string(graph_.NameOf(root()));
  fused.outputs = root().outputs;
  for (const int member : std::span(members_).subspan(1)) {
    erased_[member] = true;
    for (const ValueId id : graph_.nodes[member].outputs) {
      graph_.values[id].rewrite = ValueRewrite::kFused;
      graph_.values[id].successor = fused.outputs[0];
    }
  }
  graph_.nodes[members_.front()] = std::move(fused);
}

}  // namespace temper
