#include <algorithm>
#include <ranges>
#include <utility>

#include "runtime/graph/subgraph.h"
#include "runtime/op/composite.h"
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

// A node whose body has taken its place, and whose body's values have the ids `first` to `end` - 1.
struct InlinedNode {
  Node node;
  ValueId first, end;
};

class Folder {
 public:
  // A node with an output of more than `max_elements` is not folded, and only gets its types.
  // `inlined` is kept from one round to the next.
  Folder(Graph& graph, const Environment& environment, int64_t max_elements,
         std::vector<InlinedNode>& inlined)
      : graph_(graph),
        environment_(environment),
        max_elements_(max_elements),
        inlined_(inlined),
        unfolded_uses_(graph.values.size()) {
    for (const Port& output : graph.outputs) ++unfolded_uses_[output.value];
  }

  bool left_large_node() const { return left_large_node_; }

  // Folds what it can of `nodes`, and appends the other nodes to the graph.
  // `outer` is the node whose body they are, or null if they are the graph's.
  absl::Status Fold(std::vector<Node> nodes, const Node* outer = nullptr) {
    unfolded_uses_.resize(graph_.values.size());
    for (const Node& node : nodes) {
      for (const ValueId id : node.inputs) {
        if (id != kNoValue) ++unfolded_uses_[id];
      }
    }
    for (Node& node : nodes) {
      const absl::StatusOr<bool> replaced = Replace(node);
      if (!replaced.ok()) {
        return outer != nullptr ? graph_.ErrorAt(*outer, replaced.status())
                                : WithEarlierOuterNodes(node, replaced.status());
      }
      // An input is freed after its last use, so that a chain holds only two constants at a time.
      for (const ValueId id : node.inputs) {
        if (*replaced && id != kNoValue && --unfolded_uses_[id] == 0)
          graph_.values[id].constant = Tensor();
      }
      if (!*replaced) graph_.nodes.push_back(std::move(node));
    }
    return absl::OkStatus();
  }

 private:
  // Adds to an error the nodes around `node` that an earlier round has inlined.
  absl::Status WithEarlierOuterNodes(const Node& node, absl::Status status) const {
    ValueId id = node.outputs[0];
    for (const InlinedNode& outer : std::views::reverse(inlined_)) {
      if (id < outer.first || id >= outer.end) continue;
      status = graph_.ErrorAt(outer.node, status);
      id = outer.node.outputs[0];
    }
    return status;
  }

  // Returns whether constants, or the body of a function, have taken the node's place.
  absl::StatusOr<bool> Replace(const Node& node) {
    const Registry& registry = environment_.registry;
    const OpDef& def = *registry.FindOp(node.op);
    if (def.expand != nullptr && HasTypedInputs(graph_, node) &&
        (def.control == nullptr || graph_.values[node.inputs[0]].constant.present())) {
      ABSL_ASSIGN_OR_RETURN(const Graph body,
                            ExpandFunction(graph_, ContextOf(graph_, node), registry));
      const auto first = static_cast<ValueId>(graph_.values.size());
      graph_.values[node.outputs[0]].expansion = first;
      inlined_.push_back({{.op = node.op, .outputs = node.outputs, .name = node.name},
                          first,
                          first + static_cast<ValueId>(body.values.size())});
      ABSL_RETURN_IF_ERROR(Fold(Inline(graph_, node, body, first), &node));
      return true;
    }
    if (!CanResolve(graph_, node, registry)) return false;
    ABSL_RETURN_IF_ERROR(InferTypes(graph_, node, registry));
    const NodeContext context = ContextOf(graph_, node);
    if (!InputsAreKnown(context, def)) return false;
    if (std::ranges::any_of(node.outputs, [&](ValueId id) {
          return id != kNoValue && graph_.values[id].type->elements() > max_elements_;
        })) {
      left_large_node_ = true;
      return false;
    }
    ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> results, Evaluate(graph_, context, environment_));
    for (size_t i = 0; i < results.size(); ++i) {
      if (node.outputs[i] != kNoValue)
        graph_.values[node.outputs[i]].constant = std::move(results[i]);
    }
    return true;
  }

  Graph& graph_;
  const Environment& environment_;
  const int64_t max_elements_;
  std::vector<InlinedNode>& inlined_;  // Each comes after the nodes around it.
  std::vector<int> unfolded_uses_;
  bool left_large_node_ = false;
};

// CastLike reads only the element type of its second input. If that input is a large constant that
// is still to be folded, this replaces it by a scalar, so that the constant may become dead.
absl::Status DetachCastTargets(Graph& graph) {
  std::vector<bool> is_unfolded(graph.values.size());
  for (Node& node : graph.nodes) {
    if (const ValueId target = node.op == "CastLike" ? node.input(1) : kNoValue;
        target != kNoValue && is_unfolded[target]) {
      const DType dtype = graph.values[target].type->dtype();
      ABSL_ASSIGN_OR_RETURN(Tensor scalar, Tensor::Allocate(TensorType().With(dtype), nullptr));
      std::ranges::fill(scalar.mutable_bytes(), std::byte{0});
      node.inputs[1] = graph.AddConstant(graph.values[target].name + "/type", std::move(scalar));
    }
    const bool is_constant = std::ranges::all_of(node.inputs, [&](ValueId id) {
      return id == kNoValue || graph.values[id].constant.present() || is_unfolded[id];
    });
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) is_unfolded[id] = is_constant && graph.values[id].type.has_value();
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FoldConstants(Graph& graph, const Environment& environment) {
  ABSL_RETURN_IF_ERROR(EliminateDeadCaptures(graph, environment));
  // Folding makes more code dead: what only Shape reads, or only the branch that an If does not
  // take. Smaller values decide that, so the larger ones wait for a later round.
  const Tuning& tuning = environment.tuning;
  std::vector<InlinedNode> inlined;
  for (const int64_t max_elements :
       {tuning.first_fold_elements, tuning.second_fold_elements, kMaxElements}) {
    ABSL_RETURN_IF_ERROR(EliminateDeadCode(graph, environment));
    Folder folder(graph, environment, max_elements, inlined);
    ABSL_RETURN_IF_ERROR(folder.Fold(std::exchange(graph.nodes, {})));
    if (!folder.left_large_node()) break;
    ABSL_RETURN_IF_ERROR(DetachCastTargets(graph));
  }
  // An unused output of an inlined If no longer has the model's value, so no later pass may see it.
  return EliminateDeadCode(graph, environment);
}

}  // namespace temper
