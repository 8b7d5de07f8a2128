#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"

#include "kernels/fusions/value_queries.h"
#include "runtime/graph/structure.h"

namespace temper {

// A group of nodes that together compute one value, for a fusion to replace. It is matched
// backwards from its last node, the root.
class Pattern : public ValueQueries {
 public:
  using Match = std::optional<Node> (*)(Pattern&);

  // Tries each of `matches` with each node that computes a `dtype` as the root, the last first. If
  // one returns a node, and the root's output is not empty, that node replaces all members.
  static void ForEach(Graph& graph, const Environment& environment, DType dtype,
                      std::span<const Match> matches);

  const Node& root() const { return graph_.nodes[members_.front()]; }
  ValueId result() const { return root().outputs[0]; }
  // Returns the node that computes `value`, if its operator is `op` and `value` has exactly `uses`
  // uses. Otherwise returns null.
  const Node* Peek(ValueId value, std::string_view op, int uses = 1) const;
  // As Peek, and makes the node a member. The caller must see to it that all uses are by members.
  const Node* Take(ValueId value, std::string_view op, int uses = 1);

  // Returns whether the value is a fixed scalar, and is `number` as its element type rounds that.
  bool IsNumber(ValueId value, float number) const {
    return FixedScalar(value) == (DTypeOf(value) == DType::kFloat16
                                      ? static_cast<float>(static_cast<_Float16>(number))
                                      : number);
  }

  // If one of the two inputs of `node` satisfies `other`, returns the remaining input. Otherwise,
  // or if `node` is null, returns kNoValue.
  static ValueId Besides(const Node* node, absl::FunctionRef<bool(ValueId)> other);
  ValueId Besides(const Node* node, float constant) const {
    return Besides(node, [&](ValueId id) { return IsNumber(id, constant); });
  }
  ValueId Besides(const Node* node, ValueId other) const {
    return Besides(node, [&](ValueId id) { return id == other; });
  }
  // Does the same for an input that only `node` uses, and that the operator `op` computes.
  ValueId BesidesOne(const Node* node, std::string_view op) const {
    return Besides(node, [&](ValueId id) { return Peek(id, op) != nullptr; });
  }

 private:
  Pattern(Graph& graph, const Environment& environment)
      : ValueQueries(graph, environment), uses_(graph), erased_(graph.nodes.size()) {}
  void Replace(Node fused);

  // Rewrites only ever drop uses, so a stale count is too high and merely prevents a match.
  const Uses uses_;
  std::vector<bool> erased_;
  std::vector<int> members_;
};

// The patterns of transformers. Each returns the node that replaces the members.
std::optional<Node> MatchAttention(Pattern& pattern);
std::optional<Node> MatchRotationByConcat(Pattern& pattern);
std::optional<Node> MatchRotationOfHalves(Pattern& pattern);
std::optional<Node> MatchLayerNorm(Pattern& pattern);
std::optional<Node> MatchRmsNorm(Pattern& pattern);

}  // namespace temper
