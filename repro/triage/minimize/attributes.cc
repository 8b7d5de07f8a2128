#include <algorithm>

#include "repro/triage/minimize/reductions.h"

namespace temper {
namespace {

// Returns simpler values to try. Each is smaller, or is the float 1, so that the search ends.
std::vector<Attribute> SimplerThan(const Attribute& attribute) {
  std::vector<Attribute> simpler;
  if (const auto* const number = std::get_if<int64_t>(&attribute)) {
    for (int64_t small = 0; small < std::min<int64_t>(*number, 4); ++small)
      simpler.emplace_back(small);
  } else if (const auto* const list = std::get_if<Dims>(&attribute)) {
    for (size_t index = 0; index < list->size(); ++index) {
      for (int64_t small = 0; small < std::min<int64_t>((*list)[index], 3); ++small)
        std::get<Dims>(simpler.emplace_back(*list))[index] = small;
    }
  } else if (std::holds_alternative<float>(attribute)) {
    simpler.emplace_back(1.0F);
  }
  return simpler;
}

void SimplifyNode(Shrinker& shrinker, const std::string& graph, size_t index) {
  const auto edit = [&](absl::FunctionRef<void(Node&)> change) {
    return shrinker.TryOnGraph(graph, [&](CaseGraph& source) {
      change(source.graph.nodes[index]);
      DropUnusedInputs(source);
    });
  };
  edit([](Node& node) { node.attributes.clear(); });
  for (const auto& [name, attribute] :
       Attributes(shrinker.best().graphs.at(graph).graph.nodes[index].attributes)) {
    if (edit([&](Node& node) { node.attributes.erase(name); })) continue;
    for (const Attribute& simpler : SimplerThan(attribute)) {
      if (edit([&](Node& node) { node.attributes[name] = simpler; })) break;
    }
  }
  while (edit([](Node& node) {
    if (node.own_inputs() > 1) node.inputs.erase(node.inputs.end() - node.captures - 1);
  })) {
  }
  edit([](Node& node) { node.outputs.resize(1); });
}

void UseFloats(CaseGraph& source) {
  for (Port& input : source.graph.inputs) {
    const auto data = source.data.find(input.name);
    if (data == source.data.end() || !data->second.is_filled()) continue;
    data->second.type = data->second.type.With(DType::kFloat32);
    input.declared->dtype = DType::kFloat32;
  }
}

}  // namespace

void SimplifyNodes(Shrinker& shrinker, const std::string& graph) {
  shrinker.TryOnGraph(graph, UseFloats);
  for (size_t index = 0; index < shrinker.best().graphs.at(graph).graph.nodes.size(); ++index)
    SimplifyNode(shrinker, graph, index);
}

}  // namespace temper
