#include "kernels/fusions/pattern.h"

namespace temper {

void Pattern::ForEach(Graph& graph, const Registry& registry,
                      absl::FunctionRef<std::optional<Node>(Pattern&)> match) {
  Pattern pattern(graph, registry);
  for (auto index = static_cast<int>(graph.nodes.size()); index-- > 0;) {
    const TensorType& type = pattern.TypeOf(graph.nodes[index].outputs[0]);
    if (pattern.erased_[index] || type.dtype() != DType::kFloat32 || type.empty()) continue;
    pattern.members_.assign(1, index);
    if (std::optional<Node> fused = match(pattern)) pattern.Replace(*std::move(fused));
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

std::optional<float> Pattern::Scalar(ValueId value) const {
  const Tensor& constant = graph_.values[value].constant;
  if (!constant.present() || constant.elements() != 1 || constant.dtype() != DType::kFloat32)
    return std::nullopt;
  return constant.data<float>()[0];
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
    Value& inner = graph_.values[graph_.nodes[member].outputs[0]];
    inner.rewrite = ValueRewrite::kFused;
    inner.successor = fused.outputs[0];
  }
  graph_.nodes[members_.front()] = std::move(fused);
}

}  // namespace temper
