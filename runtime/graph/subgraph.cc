#include "runtime/graph/subgraph.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

#include "runtime/graph/structure.h"

namespace temper {
namespace {

std::vector<ValueId> UndefinedValues(const Graph& graph) {
  std::vector<bool> defined(graph.values.size());
  for (const Port& input : graph.inputs) defined[input.value] = true;
  std::vector<ValueId> used;
  for (const Node& node : graph.nodes) {
    used.insert(used.end(), node.inputs.begin(), node.inputs.end());
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) defined[id] = true;
    }
  }
  for (const Port& output : graph.outputs) used.push_back(output.value);
  std::vector<ValueId> undefined;
  for (const ValueId id : used) {
    if (id == kNoValue || defined[id] || graph.values[id].constant.present()) continue;
    defined[id] = true;
    undefined.push_back(id);
  }
  return undefined;
}

}  // namespace

std::vector<std::pair<std::string_view, const Graph*>> SubgraphsOf(const Node& node) {
  std::vector<std::pair<std::string_view, const Graph*>> found;
  for (const auto& [name, attribute] : node.attributes) {
    const auto* const subgraph = std::get_if<Subgraph>(&attribute);
    if (subgraph != nullptr && *subgraph != nullptr) found.emplace_back(name, subgraph->get());
  }
  return found;
}

void BindCaptures(Node& node, int opset, absl::FunctionRef<ValueId(std::string_view)> outer_value) {
  std::vector<std::string> names;
  absl::flat_hash_map<std::string, size_t> positions;
  for (const auto& [attribute, subgraph] : SubgraphsOf(node)) {
    if (!CheckIds(*subgraph).ok()) return;
    for (const ValueId id : UndefinedValues(*subgraph)) {
      const std::string& name = subgraph->values[id].name;
      if (positions.emplace(name, names.size()).second) names.push_back(name);
    }
  }
  for (const auto& [attribute, subgraph] : SubgraphsOf(node)) {
    std::vector<ValueId> ids(names.size(), kNoValue);
    for (const ValueId id : UndefinedValues(*subgraph))
      ids[positions.at(subgraph->values[id].name)] = id;
    Graph bound = *subgraph;
    bound.opset = opset;
    // A name that only another subgraph captures gets a value here that nothing reads.
    for (size_t i = 0; i < names.size(); ++i)
      bound.inputs.push_back({names[i], ids[i] != kNoValue ? ids[i] : bound.AddValue({names[i]})});
    node.attributes.find(attribute)->second = std::make_shared<const Graph>(std::move(bound));
  }
  for (const std::string& name : names) node.inputs.push_back(outer_value(name));
  node.captures = static_cast<int>(names.size());
}

Graph WithNamedCaptures(const Graph& outer, const Node& node, const Graph& subgraph) {
  Graph named = subgraph;
  for (int i = 1; i <= node.captures; ++i) {
    named.values[named.inputs.back().value].name = outer.NameOf(node.inputs.end()[-i]);
    named.inputs.pop_back();
  }
  for (Port& output : named.outputs) output.name = named.NameOf(output.value);
  return named;
}

std::vector<Node> Inline(Graph& graph, const Node& node, const Graph& body, ValueId first) {
  const std::string prefix = absl::StrCat(graph.NameOf(node), "/");
  graph.values.resize(std::max(graph.values.size(), first + body.values.size()));
  std::vector<ValueId> ids;
  for (const Value& value : body.values) {
    Value& copy = graph.values[ids.emplace_back(first + std::ssize(ids))];
    copy = {.name = prefix + value.name, .constant = value.constant};
    if (copy.constant.present()) copy.type = copy.constant.type();
  }
  for (auto port = body.inputs.begin(); const ValueId id : node.inputs) {
    if (id != kNoValue) ids[(port++)->value] = id;
  }
  std::vector<Node> nodes = body.nodes;
  for (Node& inner : nodes) {
    inner.name.clear();
    for (std::vector<ValueId>* operands : {&inner.inputs, &inner.outputs}) {
      for (ValueId& id : *operands) id = id == kNoValue ? kNoValue : ids[id];
    }
  }
  for (auto port = body.outputs.begin(); const ValueId id : node.outputs) {
    if (id != kNoValue)
      nodes.push_back({.op = "Identity", .inputs = {ids[(port++)->value]}, .outputs = {id}});
  }
  return nodes;
}

}  // namespace temper
