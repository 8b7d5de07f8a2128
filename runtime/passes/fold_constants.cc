#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"

#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"
#include "runtime/op/composite.h"
#include "runtime/op/random_keys.h"
#include "runtime/op/resolve.h"
#include "runtime/op/weight.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/shape_trace.h"

namespace temper {
namespace {

// A node whose body has taken its place, and whose body's values have the ids `first` to `end` - 1.
struct InlinedNode {
  Node node;
  ValueId first, end;
};

// A node is known if its outputs follow from constants and shapes. If those shapes may change, a
// known node is folded only when it is small, or when a type needs it. So a mask that is as large
// as a sequence is computed in each run, by tuned kernels, and no plan has to hold it.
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
        trace_(environment.trace),
        unfolded_uses_(graph.values.size()) {
    for (const Port& output : graph.outputs) ++unfolded_uses_[output.value];
  }

  bool left_large_node() const { return left_large_node_; }

  absl::Status FoldGraph() {
    ABSL_RETURN_IF_ERROR(Fold(std::exchange(graph_.nodes, {})));
    is_folded_late_.resize(graph_.nodes.size());
    EraseNodes(graph_, is_folded_late_);
    return absl::OkStatus();
  }

 private:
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

  bool IsFolded(ValueId id) const { return graph_.values[id].constant.present(); }
  bool IsKnown(ValueId id) const {
    return graph_.values[id].is_constant() || deferred_.contains(id);
  }

  // Returns the node's inputs of which `needs` accepts the role.
  std::vector<ValueId> InputsOf(const Node& node, bool (*needs)(Role)) const {
    const OpDef& def = *environment_.registry.FindOp(node.op);
    std::vector<ValueId> inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kNoValue && needs(def.RoleOf(i))) inputs.push_back(node.inputs[i]);
    }
    return inputs;
  }
  std::vector<ValueId> ReadInputs(const Node& node) const {
    return InputsOf(node, [](Role role) { return role != Role::kTypeOnly; });
  }
  bool AreKnown(std::span<const ValueId> ids) const {
    return std::ranges::all_of(ids, [&](ValueId id) { return IsKnown(id); });
  }

  // Makes the known values `wanted` constants, and before them those that they are computed from.
  absl::Status Compute(std::vector<ValueId> wanted) {
    while (!wanted.empty()) {
      const ValueId id = wanted.back();
      ABSL_RETURN_IF_ERROR(
          RestoreElements(graph_.values[id], environment_.allocator, environment_.pool));
      if (IsFolded(id)) {
        wanted.pop_back();
        continue;
      }
      const size_t index = deferred_.at(id);
      const Node& node = graph_.nodes[index];
      const size_t waiting = wanted.size();
      for (const ValueId input : ReadInputs(node)) {
        if (!IsFolded(input)) wanted.push_back(input);
      }
      if (wanted.size() > waiting) continue;
      ABSL_RETURN_IF_ERROR(FoldNode(node));
      is_folded_late_.resize(graph_.nodes.size());
      is_folded_late_[index] = true;
    }
    return absl::OkStatus();
  }

  absl::Status FoldNode(const Node& node) {
    NodeContext context = ContextOf(graph_, node);
    for (Operand& input : context.inputs) input.weight = nullptr;
    ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> results, Evaluate(graph_, context, environment_));
    for (size_t i = 0; i < results.size(); ++i) {
      if (node.outputs[i] != kNoValue)
        graph_.values[node.outputs[i]].constant = std::move(results[i]);
    }
    if (trace_ != nullptr) trace_->NoteFolding(graph_, node);
    return absl::OkStatus();
  }

  // Tells the trace what the body of a function, or the choice of a branch, rests on.
  absl::Status TraceExpansion(const Node& node, const OpDef& def) {
    if (def.body_fits_any_sizes != nullptr) {
      const absl::StatusOr<bool> fits = def.body_fits_any_sizes(ContextOf(graph_, node));
      if (!fits.ok()) return graph_.ErrorAt(node, fits.status());
      if (*fits) {
        trace_->NoteFunction(graph_, node);
        return absl::OkStatus();
      }
    }
    for (const ValueId id : std::span(node.inputs).first(node.own_inputs())) {
      if (deferred_.contains(id)) ABSL_RETURN_IF_ERROR(Compute({id}));
      trace_->PinElements(id);
    }
    return absl::OkStatus();
  }

  absl::Status Expand(const Node& node, const OpDef& def) {
    if (def.control != nullptr) ABSL_RETURN_IF_ERROR(Compute({node.inputs[0]}));
    if (trace_ != nullptr) ABSL_RETURN_IF_ERROR(TraceExpansion(node, def));
    ABSL_ASSIGN_OR_RETURN(const Graph body,
                          ExpandFunction(graph_, ContextOf(graph_, node), environment_.registry));
    const auto first = static_cast<ValueId>(graph_.values.size());
    graph_.values[node.outputs[0]].expansion = first;
    inlined_.push_back({{.op = node.op, .outputs = node.outputs, .name = node.name},
                        first,
                        first + static_cast<ValueId>(body.values.size())});
    return Fold(Inline(graph_, node, body, first), &node);
  }

  bool HasOutputAbove(const Node& node, int64_t elements) const {
    return std::ranges::any_of(node.outputs, [&](ValueId id) {
      return id != kNoValue && graph_.values[id].type->elements() > elements;
    });
  }

  bool DequantizesWeights(const Node& node) const {
    return node.op == kDequantizeOp && graph_.values[node.inputs[0]].type->rank() >= 2;
  }

  // The reference kernel of a Fourier transform takes time for the square of its length, so a long
  // one is left to the tuned kernel. The output's longest axis stands in for that length.
  bool IsLongTransform(const Node& node) const {
    constexpr int64_t kMostProducts = 1 << 28;  // Fixed: they take about a second.
    if ((node.op != "DFT" && node.op != "STFT") || node.outputs[0] == kNoValue) return false;
    const TensorType& y = *graph_.values[node.outputs[0]].type;
    return y.elements() > 0 && y.elements() > kMostProducts / std::ranges::max(y.dims());
  }

  // Returns whether constants, or the body of a function, have taken the node's place.
  absl::StatusOr<bool> Replace(const Node& node) {
    const OpDef& def = *environment_.registry.FindOp(node.op);
    if (!HasTypedInputs(graph_, node)) return false;
    if (def.expand != nullptr && (def.control == nullptr || IsKnown(node.inputs[0]))) {
      ABSL_RETURN_IF_ERROR(Expand(node, def));
      return true;
    }
    std::vector<ValueId> shapes = InputsOf(node, [](Role role) { return role == Role::kShape; });
    if (def.is_composite() || !AreKnown(shapes)) return false;
    ABSL_RETURN_IF_ERROR(Compute(std::move(shapes)));
    ABSL_RETURN_IF_ERROR(InferTypes(graph_, node, environment_.registry));
    std::vector<ValueId> reads = ReadInputs(node);
    const bool is_known = AreKnown(reads) && !DequantizesWeights(node) && !IsLongTransform(node) &&
                          !IsRandom(node, environment_.registry);
    if (trace_ != nullptr) trace_->NoteTypes(graph_, node, is_known);
    if (!is_known) return false;
    if (trace_ != nullptr && trace_->Varies(node)) {
      if (trace_->TypeVaries(node.outputs[0]) ||
          HasOutputAbove(node, environment_.tuning.first_fold_elements)) {
        for (const ValueId id : node.outputs) {
          if (id != kNoValue) deferred_[id] = graph_.nodes.size();
        }
        return false;
      }
    } else if (HasOutputAbove(node, max_elements_)) {
      left_large_node_ = true;
      return false;
    }
    ABSL_RETURN_IF_ERROR(Compute(std::move(reads)));
    ABSL_RETURN_IF_ERROR(FoldNode(node));
    return true;
  }

  Graph& graph_;
  const Environment& environment_;
  const int64_t max_elements_;
  std::vector<InlinedNode>& inlined_;  // Each comes after the nodes around it.
  ShapeTrace* const trace_;            // Null unless shapes may change.
  // For each output of a known node that is not folded yet, that node's index in the graph.
  absl::flat_hash_map<ValueId, size_t> deferred_;
  std::vector<bool> is_folded_late_;  // By node.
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
      is_unfolded.resize(graph.values.size());
    }
    const bool is_constant = std::ranges::all_of(node.inputs, [&](ValueId id) {
      return id == kNoValue || graph.values[id].is_constant() || is_unfolded[id];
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
    ABSL_RETURN_IF_ERROR(folder.FoldGraph());
    if (!folder.left_large_node()) break;
    ABSL_RETURN_IF_ERROR(DetachCastTargets(graph));
  }
  // An unused output of an inlined If no longer has the model's value, so no later pass may see it.
  return EliminateDeadCode(graph, environment);
}

}  // namespace temper
