#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/graph/structure.h"
#include "runtime/op/registry.h"
#include "runtime/op/resolve.h"

namespace temper {

// A group of fp32 nodes that together compute one value, for a fusion to replace. It is matched
// backwards from its last node, the root.
class Pattern {
 public:
  // Calls `match` with each node as the root, the last node first. If it returns a node, that
  // replaces all members.
  static void ForEach(Graph& graph, const Registry& registry,
                      absl::FunctionRef<std::optional<Node>(Pattern&)> match);

  const Node& root() const { return graph_.nodes[members_.front()]; }
  const TensorType& TypeOf(ValueId value) const { return graph_.values[value].type.value(); }
  // Returns the node that computes `value`, if its operator is `op` and `value` has exactly `uses`
  // uses. Otherwise returns null.
  const Node* Peek(ValueId value, std::string_view op, int uses = 1) const;
  // As Peek, and makes the node a member. The caller must see to it that all uses are by members.
  const Node* Take(ValueId value, std::string_view op, int uses = 1);

  // Returns the element of `value`, if that is an fp32 constant with one element.
  std::optional<float> Scalar(ValueId value) const;
  // If one of the two inputs of `node` satisfies `other`, returns the remaining input. Otherwise,
  // or if `node` is null, returns kNoValue.
  static ValueId Besides(const Node* node, absl::FunctionRef<bool(ValueId)> other);
  ValueId Besides(const Node* node, float constant) const {
    return Besides(node, [&](ValueId id) { return Scalar(id) == constant; });
  }

  template <typename Params>
  Params ParamsOf(const Node& node) const {
    return std::any_cast<Params>(ResolvedParams(graph_, node, registry_));
  }

 private:
  Pattern(Graph& graph, const Registry& registry)
      : graph_(graph), registry_(registry), uses_(graph), erased_(graph.nodes.size()) {}
  void Replace(Node fused);

  Graph& graph_;
  const Registry& registry_;
  // Rewrites only ever drop uses, so a stale count is too high and merely prevents a match.
  const Uses uses_;
  std::vector<bool> erased_;
  std::vector<int> members_;
};

}  // namespace temper
