#include "runtime/autodiff/training_form.h"

#include "absl/status/status_macros.h"

#include "runtime/base/status.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"
#include "runtime/op/op_def.h"

namespace temper {
namespace {

// What one graph or subgraph knows of a weight of the model.
struct Binding {
  ValueId weight;   // The weight's id in the outermost graph.
  ValueId current;  // The value that it has at the node which is being rewritten.
};

// What the rewriters of a model's graph and subgraphs share.
struct RewriteState {
  bool training;
  std::set<ValueId> statistics;
  int64_t counter = 0;  // Makes the names of new values, and the salts of dropouts, differ.
};

// Rewrites one graph, node by node, and has a further rewriter for each subgraph. It tracks the
// current value of each weight, and makes the nodes read that:
//
//   a = Mul(x, w)                      a = Mul(x, w)
//   b = training.Assign(w, a)    =>    b = Identity(a)
//   y = Add(x, w)                      y = Add(x, b)       and the last value of w is b
class Rewriter {
 public:
  Rewriter(Graph source, RewriteState& state) : graph(std::move(source)), state_(state) {}

  absl::Status Run() {
    ABSL_RETURN_IF_ERROR(SortNodes(graph));
    const Uses uses(graph);
    for (Node& node : std::exchange(graph.nodes, std::move(prologue))) {
      const std::vector<ValueId> named = node.inputs;
      for (ValueId& id : node.inputs) id = Current(id);
      // Visit consumes the node, so this keeps what an error needs in order to name it.
      const Node original{.op = node.op, .outputs = node.outputs, .name = node.name};
      ABSL_RETURN_IF_ERROR(graph.ErrorAt(original, Visit(std::move(node), named, uses)));
    }
    for (Port& output : graph.outputs) output.value = Current(output.value);
    return absl::OkStatus();
  }

  ValueId Current(ValueId id) const { return bindings.contains(id) ? bindings.at(id).current : id; }
  ValueId NewValue() { return graph.AddValue({absl::StrCat("training/", state_.counter++)}); }

  Graph graph;
  std::map<ValueId, Binding> bindings;  // By the weight's id in this graph.
  ValueId key = kNoValue;               // The key of this graph's dropouts.
  std::vector<Node> prologue;           // Nodes to put before the graph's own.

 private:
  // `named` has the node's inputs as the model lists them, before any weight was replaced.
  absl::Status Visit(Node node, const std::vector<ValueId>& named, const Uses& uses) {
    const auto uses_outputs_from = [&](size_t first) {
      return first < node.outputs.size() &&
             std::ranges::any_of(
                 std::span(node.outputs).subspan(first),
                 [&](ValueId id) { return id != kNoValue && uses.count(id) > 0; });
    };
    if (node.op == kAssignOp) {
      if (!bindings.contains(named[0]))
        return Invalid("'", graph.NameOf(named[0]), "' is no weight of the model");
      bindings[named[0]].current = node.outputs[0];
      node = {"Identity", {node.inputs[1]}, node.outputs, {}, node.name};
    } else if (node.op == "BatchNormalization" && state_.training && !uses_outputs_from(3) &&
               NodeContext{node}.Flag("spatial", true)) {
      TrainBatchNorm(node, named);
    } else if (node.op == "BatchNormalization" && !state_.training && !uses_outputs_from(1)) {
      node.attributes.erase("training_mode");
      node.outputs.resize(1);
    } else if (node.op == "Dropout") {
      ABSL_RETURN_IF_ERROR(SwitchDropout(node));
    } else if (node.op == "If" || node.op == "Loop" || node.op == "Scan") {
      ABSL_RETURN_IF_ERROR(VisitSubgraphs(node, named));
    }
    graph.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  // The new running mean and variance count as assignments to the old ones.
  void TrainBatchNorm(Node& node, const std::vector<ValueId>& named) {
    node.op = kBatchNormOp;
    std::erase_if(node.attributes, [](const auto& entry) {
      return entry.first != "epsilon" && entry.first != "momentum";
    });
    node.outputs.resize(3, kNoValue);
    for (const size_t output : {1, 2}) {
      if (node.outputs[output] == kNoValue) node.outputs[output] = NewValue();
      const auto binding = bindings.find(named[output + 2]);
      if (binding == bindings.end()) continue;
      binding->second.current = node.outputs[output];
      state_.statistics.insert(binding->second.weight);
    }
  }

  absl::Status SwitchDropout(Node& node) {
    ValueId ratio = node.input(1);
    node.inputs.resize(1);
    if (!state_.training) return absl::OkStatus();
    const NodeContext context{node};
    if (ratio == kNoValue) {
      ABSL_ASSIGN_OR_RETURN(Tensor stated, Tensor::From<float>({}, {context.Float("ratio", 0.5F)}));
      ratio = graph.AddConstant("ratio", std::move(stated));
    }
    const int64_t salt = context.Int("seed") ^ (state_.counter++ << 32);
    node = {std::string(kDropoutOp),
            {node.inputs[0], ratio, key},
            node.outputs,
            {{"salt", salt}},
            node.name};
    return absl::OkStatus();
  }

  // Passes the dropouts' key into a subgraph. A loop's body mixes its iteration number into the
  // key, so that each iteration has other masks.
  absl::Status CaptureKey(Rewriter& inner, bool is_loop) const {
    inner.key = inner.graph.inputs.emplace_back("key", inner.NewValue()).value;
    if (!is_loop) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(Tensor odd, Tensor::From<int64_t>({}, {0x2545f4914f6cdd1d}));
    const ValueId scaled = inner.NewValue(), mixed = inner.NewValue();
    inner.prologue = {
        {"Mul", {inner.key, inner.graph.AddConstant("odd", std::move(odd))}, {scaled}},
        {"Add", {scaled, inner.graph.inputs[0].value}, {mixed}}};
    inner.key = mixed;
    return absl::OkStatus();
  }

  // A captured weight that a subgraph assigns becomes a further output of an If, or a further
  // carried value of a Loop.
  absl::Status VisitSubgraphs(Node& node, const std::vector<ValueId>& named) {
    std::map<std::string, Rewriter> inners;
    std::set<size_t> assigned;  // Indices among the node's captures.
    const size_t own = node.own_inputs();
    for (const auto& [attribute, subgraph] : SubgraphsOf(node)) {
      Rewriter& inner = inners.try_emplace(std::string(attribute), *subgraph, state_).first->second;
      const std::span<const Port> captures = std::span(subgraph->inputs).last(node.captures);
      for (size_t i = 0; i < captures.size(); ++i) {
        if (bindings.contains(named[own + i]))
          inner.bindings[captures[i].value] = {bindings[named[own + i]].weight, captures[i].value};
      }
      if (state_.training) ABSL_RETURN_IF_ERROR(CaptureKey(inner, node.op == "Loop"));
      ABSL_RETURN_IF_ERROR(InContext(inner.Run(), attribute));
      for (size_t i = 0; i < captures.size(); ++i) {
        if (inner.Current(captures[i].value) != captures[i].value) assigned.insert(i);
      }
    }
    if (state_.training) {
      node.inputs.push_back(key);
      ++node.captures;
    }
    for (const size_t capture : assigned) {
      if (node.op == "Scan") return Unsupported("a weight cannot be assigned inside Scan");
      const ValueId result = bindings[named[own + capture]].current = NewValue();
      if (node.op == "Loop") {
        ABSL_RETURN_IF_ERROR(inners.begin()->second.Carry(node, capture, result));
        continue;
      }
      node.outputs.push_back(result);
      for (auto& [attribute, inner] : inners)
        inner.graph.outputs.push_back(inner.LastValueOf(node, capture));
    }
    for (auto& [attribute, inner] : inners)
      node.attributes[attribute] = std::make_shared<const Graph>(std::move(inner.graph));
    return absl::OkStatus();
  }

  // For the rewriter of a subgraph of `node`: returns an output with the last value of a capture.
  Port LastValueOf(const Node& node, size_t capture) {
    const ValueId copy = NewValue();
    graph.nodes.push_back(
        {"Identity",
         {Current(graph.inputs[graph.inputs.size() - node.captures + capture].value)},
         {copy}});
    return {graph.values[copy].name, copy};
  }

  // For the rewriter of the body of the Loop `node`: turns a capture into a carried value, whose
  // final value is `result`.
  absl::Status Carry(Node& node, size_t capture, ValueId result) {
    while (node.own_inputs() < 2) node.inputs.insert(node.inputs.end() - node.captures, kNoValue);
    const auto states = static_cast<int64_t>(node.own_inputs()) - 2;
    if (graph.inputs.size() != node.inputs.size() || std::ssize(graph.outputs) <= states ||
        std::ssize(node.outputs) < states)
      return Invalid("its body does not have ", states, " carried values");
    graph.outputs.insert(graph.outputs.begin() + 1 + states, LastValueOf(node, capture));
    const size_t position = node.own_inputs() + capture;
    const ValueId initial = node.inputs[position];
    const ValueId carried = std::exchange(graph.inputs[position].value, NewValue());
    graph.values[carried].name = absl::StrCat("training/", state_.counter++);
    graph.inputs.insert(graph.inputs.begin() + 2 + states, {graph.values[carried].name, carried});
    node.inputs.insert(node.inputs.begin() + 2 + states, initial);
    node.outputs.insert(node.outputs.begin() + states, result);
    return absl::OkStatus();
  }

  RewriteState& state_;
};

absl::StatusOr<TrainingForm> Rewrite(Graph graph, bool training) {
  RewriteState state{training};
  Rewriter rewriter(std::move(graph), state);
  for (ValueId id = 0; id < std::ssize(rewriter.graph.values); ++id) {
    if (rewriter.graph.values[id].constant.present()) rewriter.bindings[id] = {id, id};
  }
  if (training) rewriter.key = rewriter.NewValue();
  ABSL_RETURN_IF_ERROR(rewriter.Run());
  TrainingForm form{std::move(rewriter.graph), rewriter.key, {}, std::move(state.statistics)};
  for (const auto& [id, binding] : rewriter.bindings) {
    if (binding.current != id) form.assigned[id] = binding.current;
  }
  return form;
}

}  // namespace

absl::StatusOr<TrainingForm> ToTrainingForm(Graph graph) {
  return Rewrite(std::move(graph), /*training=*/true);
}

absl::StatusOr<Graph> ToInferenceForm(Graph graph) {
  ABSL_ASSIGN_OR_RETURN(TrainingForm form, Rewrite(std::move(graph), /*training=*/false));
  for (Port& output : form.graph.outputs) output.name = form.graph.NameOf(output.value);
  return std::move(form.graph);
}

}  // namespace temper
