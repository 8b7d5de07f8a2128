#include "runtime/graph/attribute.h"

#include <span>

#include "runtime/base/enum_names.h"
#include "runtime/graph/graph.h"

namespace temper {
namespace {

void AppendField(std::string& text, std::span<const std::byte> bytes) {
  absl::StrAppend(&text, bytes.size(), ":", AsText(bytes));
}

void AppendGraph(std::string& text, const Graph& graph);

template <typename T>
void AppendValue(std::string& text, const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    AppendField(text, std::as_bytes(std::span(&value, 1)));
  } else if constexpr (std::is_same_v<T, Tensor>) {
    text += value.type().ToString();
    AppendField(text, value.bytes());
  } else if constexpr (std::is_same_v<T, Strings>) {
    AppendValue(text, value.size());
    for (const std::string& item : value) AppendValue(text, item);
  } else if constexpr (std::is_same_v<T, Subgraph>) {
    if (value != nullptr) AppendGraph(text, *value);
  } else {
    AppendField(text, std::as_bytes(std::span(value)));
  }
}

void AppendGraph(std::string& text, const Graph& graph) {
  absl::StrAppend(&text, graph.values.size(), ",", graph.nodes.size(), ",", graph.inputs.size(),
                  ",", graph.outputs.size(), ",");
  for (const Value& value : graph.values) AppendValue(text, value.constant);
  for (const Node& node : graph.nodes) {
    AppendValue(text, node.op);
    AppendValue(text, node.inputs);
    AppendValue(text, node.outputs);
    AppendValue(text, Fingerprint(node.attributes));
  }
  for (const std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports)
      absl::StrAppend(&text, port.value, port.declared ? port.declared->ToString() : "", ",");
  }
}

}  // namespace

std::string_view Name(AttributeKind kind) {
  static_assert(magic_enum::enum_count<AttributeKind>() == std::variant_size_v<Attribute>);
  return EnumName(kind);
}

std::string Fingerprint(const Attributes& attributes) {
  std::string text;
  for (const auto& [name, attribute] : attributes) {
    AppendValue(text, name);
    text += Name(KindOf(attribute));
    std::visit([&](const auto& value) { AppendValue(text, value); }, attribute);
  }
  return text;
}

}  // namespace temper
