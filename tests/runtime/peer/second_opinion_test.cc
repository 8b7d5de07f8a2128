// The reference kernels share their resolvers with the tuned ones, so only another runtime can show
// that both misread an attribute.

#include <algorithm>
#include <cmath>

#include "fuzz/generator/graph/case_mutator.h"
#include "kernels/builtin.h"
#include "repro/oracles/test_data.h"
#include "runtime/graph/subgraph.h"
#include "runtime/op/dispatch.h"
#include "runtime/op/resolve.h"
#include "runtime/tensor/convert.h"
#include "tests/support/helpers.h"
#include "tests/support/peer/onnx_runtime.h"
#include "tests/support/single_node.h"

namespace temper {
namespace {

bool PoolDeparts(const NodeContext& node) {
  const auto kernel = node.Get<Dims>("kernel_shape");
  // It counts the overhang of ceil_mode, and from opset 19 on not all padding of several axes.
  if (node.Flag("count_include_pad") &&
      (node.Flag("ceil_mode") || (kernel.size() > 1 && node.opset >= 19)))
    return true;
  // It gives no index for a window of the lowest integer.
  if (node.node.outputs.size() > 1 && !IsFloat(node.type(0).dtype())) return true;
  // Its SAME padding ignores dilations, and turns negative when windows leave gaps.
  const Dims ones(kernel.size(), 1);
  return node.Get<std::string>("auto_pad").starts_with("SAME") &&
         (node.Get("dilations", ones) != ones ||
          !std::ranges::equal(node.Get("strides", ones), kernel, std::less_equal()));
}

// Where ONNX Runtime 1.24 does not follow the specification, or the specification is silent.
bool PeerDeparts(const Graph& graph, const Node& candidate, bool is_repeated = false) {
  for (const auto& [attribute, body] : SubgraphsOf(candidate)) {
    for (const Node& inner : body->nodes) {
      if (PeerDeparts(*body, inner, true)) return true;
    }
  }
  const NodeContext node = ContextOf(graph, candidate);
  const std::string& op = candidate.op;
  const bool is_integer = node.has_input(0) && !IsFloat(node.type(0).dtype());
  if (op == "AveragePool" || op == "MaxPool" || op == "LpPool") return PoolDeparts(node);
  // It fills the mask of old opsets with zeros.
  if (op == "Dropout") return graph.opset < 12 && candidate.outputs.size() > 1;
  // It updates the running statistics in place, which the next iteration sees.
  if (op == "BatchNormalization") return is_repeated && candidate.outputs.size() > 1;
  // It takes the variance in one pass, which cancels in a short row.
  if (op == "LayerNormalization") return node.type(1).elements() < 4;
  // It adds no epsilon to the deviation, so the single element of a group becomes 0 / 0.
  if (op == "MeanVarianceNormalization")
    return std::ranges::all_of(node.Get("axes", Dims{0, 2, 3}), [&](int64_t axis) {
      return node.type(0).dim(static_cast<int>(axis < 0 ? axis + node.type(0).rank() : axis)) == 1;
    });
  // It does not truncate the indices, and counts from the end before opset 11 too.
  if (op == "OneHot") return !is_integer || graph.opset < 11;
  // It rounds each step to an integer, and has its own values for log 0 and for 1 / 0.
  if (op == "Pow" || op.starts_with("ReduceLogSum")) return is_integer;
  // It dies of a division by zero as it transposes an empty operand.
  if (op == "Einsum")
    return std::ranges::any_of(
        node.inputs, [](const Operand& input) { return input.present() && input.type->empty(); });
  // It wraps around only once.
  if (op == "Pad")
    return node.Get<std::string>("mode") == "wrap" &&
           std::ranges::count(node.type(0).dims(), 1) > 0;
  // It rounds the scaled length first, and so fails two of ONNX's node tests.
  return op == "Resize" && !node.has_input(3) &&
         node.Get<std::string>("coordinate_transformation_mode") == "align_corners";
}

// Runtimes may differ on special values, overflow and empty tensors; the oracles cover those.
std::optional<TensorMap> OrdinaryInputs(CaseGraph& drawn, FillRule usual) {
  TensorMap inputs;
  for (auto& [name, source] : drawn.data) {
    if (source.type.empty() || SizeOf(source.type.dtype()) == 2) return std::nullopt;
    // The others keep a divisor, a variance or a label valid.
    const bool is_needed = source.fill.rule == FillRule::kNonzero ||
                           source.fill.rule == FillRule::kPositive ||
                           (source.fill.rule == FillRule::kZeros && !IsFloat(source.type.dtype()));
    if (!is_needed) source.fill.rule = usual;
    inputs[name] =
        source.literal.present() ? source.literal : MakeFilled(source.type, source.fill).value();
  }
  return inputs;
}

// It lacks old opsets, and many types.
absl::StatusOr<std::vector<Tensor>> RunOnPeer(const Graph& graph,
                                              const std::optional<TensorMap>& inputs) {
  if (!inputs) return Unsupported("its inputs are not ordinary");
  ABSL_ASSIGN_OR_RETURN(const auto peer, OnnxRuntimeSession::Compile(graph, 1));
  return peer->Run(*inputs);
}

constexpr Closeness kClose = {.relative = 1e-4, .absolute = 1e-4};

class SecondOpinion : public ::testing::TestWithParam<std::string> {};

TEST_P(SecondOpinion, ReferenceKernelAgreesWithOnnxRuntime) {
  constexpr int kEnough = 100;
  const CaseMutator mutator(BuiltinRegistry());
  const auto runtime = MakeRuntime();
  const bool needs_positives = GetParam() == "Cast" || GetParam() == "ReduceLogSum";
  Random random(2);
  int compared = 0;
  for (int i = 0; i < 200 * kEnough && compared < kEnough; ++i) {
    CaseGraph drawn = DrawSingleNode(GetParam(), mutator.catalog(), random);
    if (PeerDeparts(drawn.graph, drawn.graph.nodes.back())) continue;
    const auto inputs =
        OrdinaryInputs(drawn, needs_positives ? FillRule::kPositive : FillRule::kUniform);
    const absl::StatusOr<std::vector<Tensor>> expected = RunOnPeer(drawn.graph, inputs);
    if (!expected.ok()) continue;
    const std::vector<Tensor> actual =
        Session::Compile(runtime, drawn.graph, {.kernels = KernelTier::kReference})
            .value()
            ->Run(inputs.value())
            .value();
    for (size_t output = 0; output < actual.size(); ++output) {
      EXPECT_EQ(FindDifference((*expected)[output], actual[output], kClose), std::nullopt)
          << WriteCase({.graphs = {{"g", drawn}}});
    }
    ++compared;
  }
  EXPECT_EQ(compared, kEnough);
}

INSTANTIATE_TEST_SUITE_P(, SecondOpinion, ::testing::ValuesIn(OperatorNames()),
                         [](const auto& test) { return test.param; });

bool IsModerate(const Tensor& tensor) {
  return !tensor.present() ||
         (SizeOf(tensor.dtype()) != 2 && !tensor.type().empty() &&
          std::ranges::all_of(ToDoubles(tensor), [](double x) { return std::abs(x) <= 100; }));
}

// Each node starts from the values that ONNX Runtime computed, so that rounding does not pile up.
TEST(GeneratedGraphs, AgreeWithOnnxRuntimeNodeByNode) {
  const CaseMutator mutator(BuiltinRegistry());
  int compared = 0;
  for (int seed = 0; seed < 1500; ++seed) {
    Random random(seed);
    GraphEditor editor(mutator.Generate(seed).graphs.begin()->second, mutator.catalog(), random);
    if (!editor.Analyze()) continue;
    for (const Node& node : editor.graph.nodes) {
      for (const ValueId id : node.outputs) editor.SetOutput(id, true);
    }
    CaseGraph drawn = editor.Finish();
    const Graph& graph = drawn.graph;
    const auto departs = [&](const Node& node) { return PeerDeparts(graph, node); };
    if (std::ranges::any_of(graph.nodes, departs)) continue;
    const auto inputs = OrdinaryInputs(drawn, FillRule::kUniform);
    const absl::StatusOr<std::vector<Tensor>> outputs = RunOnPeer(graph, inputs);
    if (!outputs.ok()) continue;
    std::vector<Tensor> values(graph.values.size());
    std::ranges::transform(graph.values, values.begin(), &Value::constant);
    for (const Port& port : graph.inputs) values[port.value] = inputs.value().at(port.name);
    for (size_t i = 0; i < outputs->size(); ++i) values[graph.outputs[i].value] = (*outputs)[i];
    for (const Node& node : graph.nodes) {
      std::vector<Tensor> operands(node.inputs.size());
      std::ranges::transform(node.inputs, operands.begin(),
                             [&](ValueId id) { return id == kNoValue ? Tensor() : values[id]; });
      // ONNX leaves open what a negative float becomes as an unsigned integer.
      if (node.op.starts_with("Cast") || !std::ranges::all_of(operands, IsModerate) ||
          !IsModerate(values[node.outputs[0]]))
        continue;
      const Tensor actual =
          Evaluate(graph, ContextOf(node, graph.opset, operands), mutator.catalog().environment)
              .value()[0];
      EXPECT_EQ(
          FindDifference(values[node.outputs[0]], actual, {.relative = 3e-3, .absolute = 3e-3}),
          std::nullopt)
          << graph.Describe(node) << " of\n"
          << WriteCase({.graphs = {{"g", drawn}}});
      ++compared;
    }
  }
  EXPECT_GE(compared, 1000);
}

}  // namespace
}  // namespace temper
