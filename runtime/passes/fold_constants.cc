#include <utility>

#include "runtime/graph/structure.h"
#include "runtime/op/resolve.h"
#include "runtime/passes/passes.h"

namespace temper {
namespace {

bool InputsAreKnown(const NodeContext& context, const OpDef& def) {
  for (size_t i = 0; i < context.inputs.size(); ++i) {
    if (context.has_input(i) && context.constant(i) == nullptr && def.RoleOf(i) != Role::kTypeOnly)
      return false;
  }
  return true;
}

}  // namespace

absl::Status FoldConstants(Graph& graph, const Environment& environment) {
  const Uses uses(graph);
  std::vector<int> unfolded_uses(graph.values.size());
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) unfolded_uses[id] = uses.count(id);

  std::vector<bool> folded(graph.nodes.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (!CanResolve(graph, node, environment.registry)) continue;
    ABSL_RETURN_IF_ERROR(InferTypes(graph, node, environment.registry));
    const NodeContext context = ContextOf(graph, node);
    if (!InputsAreKnown(context, *environment.registry.FindOp(node.op))) continue;

    ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> results, Evaluate(graph, context, environment));
    folded[index] = true;
    for (size_t i = 0; i < results.size(); ++i) {
      if (node.outputs[i] != kNoValue)
        graph.values[node.outputs[i]].constant = std::move(results[i]);
    }
    // Freed at once, so that a chain of constants holds two of them at a time rather than all.
    for (const ValueId id : node.inputs) {
      if (id != kNoValue && --unfolded_uses[id] == 0) graph.values[id].constant = Tensor();
    }
  }
  EraseNodes(graph, folded);
  return absl::OkStatus();
}

}  // namespace temper
