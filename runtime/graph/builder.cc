#include "runtime/graph/builder.h"

#include <utility>

#include "runtime/graph/subgraph.h"

namespace temper {

GraphBuilder::GraphBuilder(int opset, std::string name)
    : graph_{.name = std::move(name), .opset = opset} {}

GraphBuilder& GraphBuilder::AddInput(std::string_view name, DeclaredType type) {
  graph_.inputs.push_back({std::string(name), Intern(name), std::move(type)});
  return *this;
}

GraphBuilder& GraphBuilder::AddOptionalInput(std::string_view name, DeclaredType type) {
  const size_t position = graph_.inputs.size() + graph_.optional_inputs.size();
  graph_.optional_inputs.push_back({std::string(name), Intern(name), std::move(type), position});
  return *this;
}

GraphBuilder& GraphBuilder::AddUntypedInput(std::string_view name) {
  graph_.inputs.push_back({std::string(name), Intern(name)});
  return *this;
}

GraphBuilder& GraphBuilder::AddConstant(std::string_view name, Tensor tensor) {
  const ValueId id = Intern(name);
  if (id == kNoValue) return *this;  // Nothing can refer to it.
  if (graph_.values[id].constant.present()) {
    // This defines the name a second time, so that compiling reports the mistake.
    return AddNode("Constant", {}, {std::string(name)}, {{"value", std::move(tensor)}});
  }
  graph_.values[id].type = tensor.type();
  graph_.values[id].constant = std::move(tensor);
  return *this;
}

GraphBuilder& GraphBuilder::AddNode(std::string op, const std::vector<std::string>& inputs,
                                    const std::vector<std::string>& outputs, Attributes attributes,
                                    std::string name) {
  std::erase_if(attributes, [](const auto& entry) { return IsInternalAttribute(entry.first); });
  Node node{.op = std::move(op), .attributes = std::move(attributes), .name = std::move(name)};
  for (const std::string& input : inputs) node.inputs.push_back(Intern(input));
  for (const std::string& output : outputs) node.outputs.push_back(Intern(output));
  // Passes identify a node by its first output, so that output exists even if it is left out.
  if (outputs.size() > 1 && outputs[0].empty()) node.outputs[0] = graph_.AddValue({});
  BindCaptures(node, graph_.opset, [&](std::string_view captured) { return Intern(captured); });
  graph_.nodes.push_back(std::move(node));
  return *this;
}

GraphBuilder& GraphBuilder::AddOutput(std::string_view name, std::optional<DeclaredType> type) {
  graph_.outputs.push_back({std::string(name), Intern(name), std::move(type)});
  return *this;
}

Graph GraphBuilder::Build() {
  ids_.clear();
  return std::exchange(graph_, {});
}

ValueId GraphBuilder::Intern(std::string_view name) {
  if (name.empty()) return kNoValue;
  const auto [entry, added] = ids_.try_emplace(name, kNoValue);
  if (added) entry->second = graph_.AddValue({.name = std::string(name)});
  return entry->second;
}

}  // namespace temper
