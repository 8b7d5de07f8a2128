#pragma once

#include <any>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/graph/structure.h"
#include "runtime/op/dispatch.h"
#include "runtime/op/resolve.h"

namespace temper {

// A run of nodes, each the only user of the one before. It starts as a single head.
class Chain {
 public:
  // Offers each node as a head, in order. `rewrite` may extend the chain and replace it.
  static absl::Status ForEach(Graph& graph, const Registry& registry,
                              absl::FunctionRef<absl::Status(Chain&)> rewrite);

  Graph& graph() const { return graph_; }
  const Node& head() const { return graph_.nodes[members_.front()]; }
  size_t size() const { return members_.size(); }
  // The output of the last member.
  ValueId result() const { return graph_.nodes[members_.back()].outputs[0]; }
  const TensorType& TypeOf(ValueId value) const { return graph_.values[value].type.value(); }
  // For a value that was there before any rewrite.
  bool IsReadOnce(ValueId value) const { return uses_.count(value) == 1; }

  // The node that could join, or null.
  const Node* next() const;
  void Extend() { members_.push_back(static_cast<int>(next() - graph_.nodes.data())); }
  // The input of the two-input node `next()` that is not `result()`.
  size_t OtherInput() const { return next()->inputs[0] == result() ? 1 : 0; }

  template <typename Params>
  Params ParamsOf(const Node& node) const {
    return std::any_cast<Params>(ResolvedParams(graph_, node, registry_));
  }

  // Puts `fused`, with `result()` as its output, in the place of all members.
  void Replace(Node fused);

 private:
  Chain(Graph& graph, const Registry& registry)
      : graph_(graph),
        registry_(registry),
        uses_(graph),
        erased_(graph.nodes.size()),
        replaced_(graph.nodes.size()) {}

  Graph& graph_;
  const Registry& registry_;
  const Uses uses_;  // As before any rewrite, so it is valid for untouched nodes only.
  std::vector<bool> erased_;
  std::vector<bool> replaced_;
  std::vector<int> members_;
};

}  // namespace temper
