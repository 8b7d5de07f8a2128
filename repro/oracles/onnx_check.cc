#include "repro/oracles/onnx_check.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"

#include "kernels/testing/node_draft.h"
#include "repro/oracles/evaluator/own_operators.h"
#include "repro/oracles/skips.h"
#include "runtime/graph/optional_inputs.h"
#include "runtime/graph/subgraph.h"
#include "sanitizers/reports/describe.h"

namespace temper {
namespace {

// Shape inference reads the elements of shapes and axes only, so larger tensors are not copied.
constexpr int64_t kMaxShapeElements = 64;

bool MayBeShape(const Tensor& tensor) {
  return tensor.type().is_numeric() && kIndexTypes.contains(tensor.dtype()) &&
         tensor.elements() <= kMaxShapeElements;
}

// Whether the operand decides a shape, although it may be a float or a long list.
bool DecidesShape(const Node& node, size_t input) {
  if (node.op == "Resize" || node.op == "Upsample" || node.op == "Split") return input > 0;
  return node.op == "Range" || (node.op == "OneHot" && input == 1);
}

// Exporters confuse a scalar with a list of one element, and Temper accepts either for these
// operands. Returns the shape that ONNX requires, so that ONNX can still judge the rest of the
// node.
std::optional<Dims> ShapeOfSingleValue(const Node& node, size_t input) {
  if (node.op == "Range" || (node.op == "Dropout" && input > 0)) return Dims();
  if ((node.op == "DFT" && input > 0) || (node.op == "STFT" && input == 3) ||
      (node.op == "MelWeightMatrix" && input < 2))
    return Dims();
  if ((node.op == "TopK" || node.op == "Expand") && input == 1) return Dims{1};
  return std::nullopt;
}

// Temper treats an empty list of sizes for Split as an absent input.
bool StandsForAbsent(const Node& node, size_t input, const Tensor& operand) {
  return node.op == "Split" && input == 1 && operand.present() && operand.elements() == 0;
}

// Rewrites the operands that only Temper accepts into the form that ONNX requires.
void RespellOperands(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      ValueId& id = node.inputs[i];
      if (id == kNoValue) continue;
      const Tensor operand = graph.values[id].constant;
      if (StandsForAbsent(node, i, operand)) {
        id = kNoValue;
        if (graph.opset >= 18 && !node.attributes.contains("num_outputs"))
          node.attributes["num_outputs"] = static_cast<int64_t>(node.outputs.size());
      }
      const std::optional<Dims> dims = ShapeOfSingleValue(node, i);
      if (!dims || (operand.present() && (operand.elements() != 1 || operand.dims() == *dims)))
        continue;
      const std::string name = absl::StrCat("respelled ", graph.values.size());
      if (operand.present()) {
        id = graph.AddConstant(
            name, Tensor::FromBytes(SmallType(operand.dtype(), *dims), operand.bytes()).value());
        continue;
      }
      // The length of a computed list is not known yet.
      const ValueId shape = graph.AddConstant(name + " shape", IndexTensor(Dims(dims->size(), -1)));
      graph.nodes.push_back({"Reshape", {id, shape}, {graph.AddValue({name})}});
      id = graph.nodes.back().outputs[0];
    }
    graph.nodes.push_back(std::move(node));
  }
}

bool UsesOtherDomain(const Node& node) {
  return absl::StrContains(node.op, '.') || IsOperatorOfOnnxRuntime(node.op) ||
         std::ranges::any_of(SubgraphsOf(node), [](const auto& entry) {
           return std::ranges::any_of(entry.second->nodes, UsesOtherDomain);
         });
}

// With a scalar split of 1 and no keepdims, Temper drops the axis that ONNX's inference keeps.
bool MayUnbind(const Node& node) {
  if (node.op == "SplitToSequence" && node.input(1) != kNoValue) {
    const auto found = node.attributes.find("keepdims");
    const int64_t* const keeps =
        found != node.attributes.end() ? std::get_if<int64_t>(&found->second) : nullptr;
    return keeps != nullptr && *keeps == 0;
  }
  return std::ranges::any_of(SubgraphsOf(node), [](const auto& entry) {
    return std::ranges::any_of(entry.second->nodes, MayUnbind);
  });
}

// Drops the nodes that ONNX does not define as Temper does, and every node that depends on them.
void DropOtherDomains(Graph& graph) {
  std::set<ValueId> unknown;
  std::vector<Node> kept;
  for (Node& node : graph.nodes) {
    const auto is_unknown = [&](ValueId id) { return id != kNoValue && unknown.contains(id); };
    if (UsesOtherDomain(node) || MayUnbind(node) || std::ranges::any_of(node.inputs, is_unknown)) {
      unknown.insert(node.outputs.begin(), node.outputs.end());
    } else {
      kept.push_back(std::move(node));
    }
  }
  graph.nodes = std::move(kept);
}

std::vector<Node> LiveNodes(const Graph& graph) {
  std::set<ValueId> needed;
  for (const Port& output : graph.outputs) needed.insert(output.value);
  const auto is_needed = [&](ValueId id) { return id != kNoValue && needed.contains(id); };
  std::vector<Node> live;
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    live.push_back(node);
  }
  std::ranges::reverse(live);
  return live;
}

// Returns the finding for a node that Temper ran and ONNX rejects, unless ONNX is known to be
// wrong.
std::optional<Finding> WronglyAccepted(const Graph& graph, const Node& node,
                                       std::span<const Tensor> values,
                                       const absl::Status& rejection) {
  if (absl::StrContains(rejection.message(), "Indices tensor must have rank >= 1") &&
      node.op == "OneHot") {
    CountSkip("shape: ONNX's inference rejects a scalar index of OneHot, which its text allows");
    return std::nullopt;
  }
  return Finding{"invalid-graph-accepted: " + node.op,
                 FindingDetails("an invalid graph ran", DescribeNode(graph, node, "", values),
                                absl::StrCat("ONNX rejects the node: ", rejection.message()))};
}

std::optional<Finding> CompareShapes(const Graph& graph, const Node& node,
                                     const InferredTypes& inferred,
                                     std::span<const Tensor> values) {
  for (const ValueId id : node.outputs) {
    const auto found = id == kNoValue ? inferred.end() : inferred.find(graph.NameOf(id));
    if (found == inferred.end() || found->second.Admits(values[id].type())) continue;
    return Finding{
        "wrong-shape: " + node.op,
        FindingDetails("a wrong shape", DescribeNode(graph, node, "", values),
                       absl::StrCat("output '", found->first, "' is ", values[id].type().ToString(),
                                    "; ONNX infers ", found->second.ToString()))};
  }
  return std::nullopt;
}

bool IsFullyInferred(const Graph& graph, const Node& node, const InferredTypes& inferred) {
  return std::ranges::all_of(node.outputs, [&](ValueId id) {
    const auto found = inferred.find(graph.NameOf(id));
    return id == kNoValue || (found != inferred.end() && found->second.FixedDims());
  });
}

// Infers each of `nodes` by itself, from the types and the shape-deciding elements in `values`.
absl::StatusOr<InferredTypes> InferFromOperands(const Graph& graph,
                                                std::span<const Node* const> nodes,
                                                std::span<const Tensor> values) {
  Graph apart{.name = "apart", .opset = graph.opset};
  for (const Node* original : nodes) {
    Node& node = apart.nodes.emplace_back(*original);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      ValueId& id = node.inputs[i];
      if (id == kNoValue) continue;
      const Tensor& operand = values[id];
      const std::string name = absl::StrCat("operand ", apart.values.size());
      if (MayBeShape(operand) || DecidesShape(node, i) || ShapeOfSingleValue(node, i)) {
        id = apart.AddConstant(name, operand);
      } else {
        id = apart.AddValue({name});
        apart.inputs.push_back({name, id, DeclaredType::Exactly(operand.type())});
      }
    }
    for (ValueId& id : node.outputs) {
      if (id != kNoValue) id = apart.AddValue({graph.values[id].name});
    }
  }
  RespellOperands(apart);
  return InferWithOnnx(apart);
}

std::optional<Finding> CheckFromOperands(const Graph& graph, std::span<const Node* const> nodes,
                                         std::span<const Tensor> values) {
  if (nodes.empty()) return std::nullopt;
  const absl::StatusOr<InferredTypes> inferred = InferFromOperands(graph, nodes, values);
  if (!inferred.ok() && nodes.size() == 1)
    return WronglyAccepted(graph, *nodes[0], values, inferred.status());
  for (const Node* const& node : nodes) {
    std::optional<Finding> finding = inferred.ok() ? CompareShapes(graph, *node, *inferred, values)
                                                   : CheckFromOperands(graph, {&node, 1}, values);
    if (finding) return finding;
    if (inferred.ok() && !IsFullyInferred(graph, *node, *inferred))
      CountSkip("shape: ONNX infers none for the node, even from its operands");
  }
  return std::nullopt;
}

// Whether each result that contradicts `from_graph` has exactly the shape that ONNX infers when it
// is given the node's real operands.
bool IsConfirmedByOperands(const Graph& graph, const Node* node, const InferredTypes& from_graph,
                           std::span<const Tensor> values) {
  if (!SubgraphsOf(*node).empty()) return false;
  absl::StatusOr<InferredTypes> inferred = InferFromOperands(graph, {&node, 1}, values);
  if (!inferred.ok()) return false;
  std::erase_if(*inferred, [](const auto& entry) { return !entry.second.FixedDims(); });
  inferred->insert(from_graph.begin(), from_graph.end());
  return !CompareShapes(graph, *node, *inferred, values);
}

}  // namespace

absl::StatusOr<InferredTypes> AskOnnx(const Graph& graph, const TensorMap& inputs) {
  Graph bound = graph;
  SettleOptionalInputs(bound, [&](std::string_view name) { return inputs.contains(name); });
  DropOtherDomains(bound);
  for (const Port& input : std::exchange(bound.inputs, {})) {
    if (const auto given = inputs.find(input.name);
        given != inputs.end() && input.declared->kind == ValueKind::kTensor) {
      bound.values[input.value].constant = given->second;
    } else {
      bound.inputs.push_back(input);
    }
  }
  RespellOperands(bound);
  std::set<ValueId> deciding;
  for (const Node& node : bound.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (DecidesShape(node, i)) deciding.insert(node.inputs[i]);
    }
  }
  for (ValueId id = 0; Value& value : bound.values) {
    if (value.constant.present() && !MayBeShape(value.constant) && !deciding.contains(id)) {
      bound.inputs.push_back({value.name, id, DeclaredType::Exactly(value.constant.type())});
      value.constant = Tensor();
    }
    ++id;
  }
  return InferWithOnnx(bound);
}

Verdict JudgeRejectedGraph(Graph graph, const TensorMap& inputs, const absl::Status& rejection) {
  std::vector<Tensor> known;  // The constants and the inputs, by id.
  known.reserve(graph.values.size());
  for (const Value& value : graph.values)
    known.push_back(inputs.contains(value.name) ? inputs.at(value.name) : value.constant);
  std::vector<Node> live = LiveNodes(graph);
  graph.nodes.clear();
  graph.outputs.clear();
  for (Node& node : live) {
    graph.nodes.push_back(std::move(node));
    const absl::Status verdict = AskOnnx(graph, inputs).status();
    if (verdict.ok()) continue;
    if (std::optional<Finding> finding = WronglyAccepted(graph, graph.nodes.back(), known, verdict))
      return finding;
    break;
  }
  return InContext(rejection, "ONNX rejects the graph");
}

std::optional<Finding> CheckShapes(const Graph& graph, const InferredTypes& inferred,
                                   std::span<const Tensor> values) {
  std::vector<const Node*> open;
  for (const Node& node : graph.nodes) {
    if (std::optional<Finding> finding = CompareShapes(graph, node, inferred, values)) {
      // ONNX may take a result for a scalar when it does not know the rank of an operand.
      if (IsConfirmedByOperands(graph, &node, inferred, values)) continue;
      return CheckFromOperands(graph, open, values).value_or(*std::move(finding));
    }
    if (!SubgraphsOf(node).empty()) {
      CountSkip("shape: inside a subgraph, values are compared only with the reference");
    } else if (UsesOtherDomain(node)) {
      CountSkip("shape: ONNX does not have the operator");
    } else if (node.op.starts_with("Optional")) {
      CountSkip("shape: the operand of a node alone does not show that it is an optional");
    } else if (!IsFullyInferred(graph, node, inferred)) {
      open.push_back(&node);
    }
  }
  if (std::optional<Finding> finding = CheckFromOperands(graph, open, values)) return finding;
  for (const Port& output : graph.outputs) {
    if (!output.declared || output.declared->Admits(values[output.value].type())) continue;
    return Finding{
        "wrong-shape: graph output",
        FindingDetails("a wrong shape", absl::StrCat("graph output '", output.name, "'"),
                       absl::StrCat("the run gave ", values[output.value].type().ToString(),
                                    "; the graph declares ", output.declared->ToString()))};
  }
  return std::nullopt;
}

}  // namespace temper
