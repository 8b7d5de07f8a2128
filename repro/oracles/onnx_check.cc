#include "repro/oracles/onnx_check.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"

#include "runtime/graph/subgraph.h"

namespace temper {
namespace {

bool UsesOtherDomain(const Node& node) {
  return absl::StrContains(node.op, '.') ||
         std::ranges::any_of(SubgraphsOf(node), [](const auto& entry) {
           return std::ranges::any_of(entry.second->nodes, UsesOtherDomain);
         });
}

// ONNX has no opinion of those, nor of what is computed from them.
void DropOtherDomains(Graph& graph) {
  std::set<ValueId> unknown;
  std::vector<Node> kept;
  for (Node& node : graph.nodes) {
    const auto is_unknown = [&](ValueId id) { return id != kNoValue && unknown.contains(id); };
    if (UsesOtherDomain(node) || std::ranges::any_of(node.inputs, is_unknown)) {
      unknown.insert(node.outputs.begin(), node.outputs.end());
    } else {
      kept.push_back(std::move(node));
    }
  }
  graph.nodes = std::move(kept);
}

}  // namespace

absl::StatusOr<InferredTypes> AskOnnx(const Graph& graph, const TensorMap& inputs) {
  // Inference reads the elements of shapes and axes only. The rest would be copied for nothing.
  constexpr int64_t kMaxShapeElements = 16;
  Graph bound = graph;
  DropOtherDomains(bound);
  bound.inputs.clear();
  for (const Port& input : graph.inputs) {
    if (const auto given = inputs.find(input.name); given != inputs.end()) {
      bound.values[input.value].constant = given->second;
    } else {
      bound.inputs.push_back(input);
    }
  }
  for (ValueId id = 0; Value& value : bound.values) {
    if (value.constant.present() && (!kIndexTypes.contains(value.constant.dtype()) ||
                                     value.constant.elements() > kMaxShapeElements)) {
      bound.inputs.push_back({value.name, id, DeclaredType::Exactly(value.constant.type())});
      value.constant = Tensor();
    }
    ++id;
  }
  return InferWithOnnx(bound);
}

std::optional<Finding> CheckShapes(const Graph& graph, const InferredTypes& inferred,
                                   std::span<const Tensor> values) {
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      const auto found = id == kNoValue ? inferred.end() : inferred.find(graph.NameOf(id));
      if (found == inferred.end() || found->second.Admits(values[id].type())) continue;
      return Finding{
          "wrong-shape: " + node.op,
          absl::StrCat(graph.Describe(node), ": output '", found->first, "' is ",
                       values[id].type().ToString(), "; ONNX infers ", found->second.ToString())};
    }
  }
  for (const Port& output : graph.outputs) {
    if (!output.declared || output.declared->Admits(values[output.value].type())) continue;
    return Finding{
        "wrong-shape: graph output",
        absl::StrCat("output '", output.name, "' is ", values[output.value].type().ToString(),
                     "; the graph declares ", output.declared->ToString())};
  }
  return std::nullopt;
}

}  // namespace temper
