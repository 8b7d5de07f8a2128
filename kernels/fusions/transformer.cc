#include <cmath>
#include <numbers>

#include "kernels/common/shapes.h"
#include "kernels/fusions/fusions.h"
#include "kernels/fusions/pattern.h"
#include "kernels/ops/attention/attention.h"
#include "kernels/ops/reduce/reduce.h"
#include "kernels/ops/softmax/softmax.h"

namespace temper {
namespace {

// Returns x if `value` is 1 + erf(x / sqrt 2), and otherwise kNoValue.
ValueId TakeOnePlusErf(Pattern& pattern, ValueId value) {
  const Node* const erf = pattern.Take(pattern.Besides(pattern.Take(value, "Add"), 1), "Erf");
  if (erf == nullptr) return kNoValue;
  if (const Node* const div = pattern.Take(erf->inputs[0], "Div"))
    return pattern.Scalar(div->inputs[1]) == std::numbers::sqrt2_v<float> ? div->inputs[0]
                                                                          : kNoValue;
  return pattern.Besides(pattern.Take(erf->inputs[0], "Mul"), std::numbers::sqrt2_v<float> / 2);
}

// Matches the product of x, 0.5 and 1 + erf(x / sqrt 2), in any order.
std::optional<Node> MatchGelu(Pattern& pattern, size_t inner_side) {
  const Node& root = pattern.root();
  const Node* const inner =
      root.op == "Mul" ? pattern.Take(root.inputs[inner_side], "Mul") : nullptr;
  if (inner == nullptr) return std::nullopt;
  std::vector<ValueId> factors = {inner->inputs[0], inner->inputs[1], root.inputs[1 - inner_side]};
  if (std::erase_if(factors, [&](ValueId id) { return pattern.Scalar(id) == 0.5F; }) != 1)
    return std::nullopt;
  // x has two uses, so a factor that Peek finds with one use is the sum and not x.
  if (pattern.Peek(factors[0], "Add") != nullptr) std::swap(factors[0], factors[1]);
  const ValueId x = factors[0];
  if (TakeOnePlusErf(pattern, factors[1]) != x ||
      pattern.TypeOf(x) != pattern.TypeOf(root.outputs[0]))
    return std::nullopt;
  return Node{.op = "Gelu", .inputs = {x}};
}

// Returns x if `value` is the mean of x over its last axis, with that axis kept. Otherwise returns
// kNoValue.
ValueId TakeRowMean(Pattern& pattern, ValueId value) {
  const Node* const mean = pattern.Take(value, "ReduceMean");
  if (mean == nullptr) return kNoValue;
  Dims rows = pattern.TypeOf(mean->inputs[0]).dims();
  if (!rows.empty()) rows.back() = 1;
  return !rows.empty() && pattern.TypeOf(value).dims() == rows &&
                 pattern.ParamsOf<ReduceParams>(*mean).kept == rows
             ? mean->inputs[0]
             : kNoValue;
}

// Matches (x - mean) / sqrt(mean((x - mean)^2) + epsilon) * scale + bias. The bias may be missing.
std::optional<Node> MatchLayerNorm(Pattern& pattern) {
  const Node& root = pattern.root();
  const TensorType& type = pattern.TypeOf(root.outputs[0]);
  if ((root.op != "Add" && root.op != "Mul") || type.rank() == 0) return std::nullopt;
  const auto is_row = [&](ValueId id) {
    return pattern.TypeOf(id).dims() == Dims{type.dims().back()};
  };
  const auto made_by = [&](std::string_view op) {
    return [&pattern, op](ValueId id) { return pattern.Peek(id, op) != nullptr; };
  };
  const auto other_input = [](const Node& node, ValueId id) {
    return node.inputs[node.inputs[0] == id ? 1 : 0];
  };

  const ValueId bias = root.op == "Add" ? Pattern::Besides(&root, made_by("Mul")) : kNoValue;
  if (root.op == "Add" && (bias == kNoValue || !is_row(bias))) return std::nullopt;
  const Node* const mul = bias == kNoValue ? &root : pattern.Take(other_input(root, bias), "Mul");
  const ValueId scale = Pattern::Besides(mul, made_by("Div"));
  if (scale == kNoValue || !is_row(scale)) return std::nullopt;
  const Node& div = *pattern.Take(other_input(*mul, scale), "Div");
  const Node* const deviation = pattern.Take(div.inputs[1], "Sqrt");
  const Node* const sum =
      deviation != nullptr ? pattern.Take(deviation->inputs[0], "Add") : nullptr;
  const ValueId epsilon = Pattern::Besides(sum, made_by("ReduceMean"));
  if (epsilon == kNoValue || !(pattern.Scalar(epsilon) > 0)) return std::nullopt;

  const ValueId centered = div.inputs[0];
  const ValueId squares = TakeRowMean(pattern, other_input(*sum, epsilon));
  const Node* const power = pattern.Take(squares, "Pow");
  const Node* const product = pattern.Take(squares, "Mul");
  const bool are_squares =
      power != nullptr ? power->inputs[0] == centered && pattern.Scalar(power->inputs[1]) == 2
                       : product != nullptr && product->inputs == std::vector{centered, centered};
  const Node* const sub =
      are_squares ? pattern.Take(centered, "Sub", power != nullptr ? 2 : 3) : nullptr;
  if (sub == nullptr || TakeRowMean(pattern, sub->inputs[1]) != sub->inputs[0] ||
      pattern.TypeOf(sub->inputs[0]) != type || pattern.TypeOf(squares) != type)
    return std::nullopt;
  return Node{.op = "LayerNormalization",
              .inputs = {sub->inputs[0], scale, bias},
              .attributes = {{"epsilon", pattern.Scalar(epsilon).value_or(0)}}};
}

// Returns the identity if `transpose` is null.
Dims PermutationOf(const Node* transpose) {
  return transpose == nullptr ? Dims{0, 1, 2, 3}
                              : NodeContext{*transpose}.Get("perm", Dims{3, 2, 1, 0});
}

// Returns the MatMul of queries and keys that computes `value`, or null. If a constant scales the
// product on the way, this sets `scale`.
const Node* TakeScores(Pattern& pattern, ValueId value, float& scale) {
  if (const Node* const div = pattern.Take(value, "Div")) {
    scale = 1 / pattern.Scalar(div->inputs[1]).value_or(0);
    value = div->inputs[0];
  } else if (const Node* const mul = pattern.Take(value, "Mul")) {
    const size_t side = pattern.Scalar(mul->inputs[0]) ? 0 : 1;
    scale = pattern.Scalar(mul->inputs[side]).value_or(0);
    value = mul->inputs[1 - side];
  }
  return std::isnormal(scale) ? pattern.Take(value, "MatMul") : nullptr;
}

// Matches softmax(Q K * scale + mask) V on four axes, with any Transpose before an operand or after
// the result.
std::optional<Node> MatchAttention(Pattern& pattern) {
  const Node& root = pattern.root();
  const Node* const last_transpose = root.op == "Transpose" ? &root : nullptr;
  const Node* const weighing =
      last_transpose != nullptr ? pattern.Take(root.inputs[0], "MatMul") : &root;
  const Node* const softmax = weighing != nullptr && weighing->op == "MatMul"
                                  ? pattern.Take(weighing->inputs[0], "Softmax")
                                  : nullptr;
  if (softmax == nullptr) return std::nullopt;
  const Node* const masking = pattern.Take(softmax->inputs[0], "Add");
  const TensorType& scores = pattern.TypeOf(softmax->inputs[0]);
  const ValueId mask = Pattern::Besides(masking, [&](ValueId id) {
    return pattern.TypeOf(id) == scores &&
           (pattern.Peek(id, "MatMul") != nullptr || pattern.Peek(id, "Div") != nullptr ||
            pattern.Peek(id, "Mul") != nullptr);
  });
  if (masking != nullptr && mask == kNoValue) return std::nullopt;
  float scale = 1;
  const Node* const product = TakeScores(
      pattern,
      masking == nullptr ? softmax->inputs[0] : masking->inputs[masking->inputs[0] == mask ? 1 : 0],
      scale);
  const auto rows = pattern.ParamsOf<SoftmaxParams>(*softmax);
  if (product == nullptr || scores.rank() != 4 || pattern.TypeOf(product->outputs[0]) != scores ||
      rows.extent != scores.dim(3) || rows.inner != 1)
    return std::nullopt;

  Node fused{.op = std::string(kAttentionOp),
             .attributes = {{"scale", scale}, {"y", PermutationOf(last_transpose)}}};
  for (const auto& [name, operand] : {std::pair("q", product->inputs[0]),
                                      {"k", product->inputs[1]},
                                      {"v", weighing->inputs[1]}}) {
    const TensorType& type = pattern.TypeOf(operand);
    if (type.rank() != 4 || type.empty() || type.dim(0) != scores.dim(0) ||
        type.dim(1) != scores.dim(1))
      return std::nullopt;
    const Node* const transpose = pattern.Take(operand, "Transpose");
    fused.inputs.push_back(transpose != nullptr ? transpose->inputs[0] : operand);
    fused.attributes[name] = PermutationOf(transpose);
  }
  if (mask != kNoValue) fused.inputs.push_back(mask);
  return fused;
}

}  // namespace

absl::Status FuseTransformerBlocks(Graph& graph, const Environment& environment) {
  // Before opset 7, an attribute may align a broadcast differently from what the patterns assume.
  const bool has_candidates =
      graph.opset >= 7 && std::ranges::any_of(graph.nodes, [](const Node& node) {
        return node.op == "Erf" || node.op == "Sqrt" || node.op == "Softmax";
      });
  if (!has_candidates) return absl::OkStatus();
  for (const size_t side : {0, 1})
    Pattern::ForEach(graph, environment.registry,
                     [&](Pattern& pattern) { return MatchGelu(pattern, side); });
  // The GPU has kernels for the parts of the next two patterns, but none for the fused operators.
  if (environment.gpu != nullptr) return absl::OkStatus();
  Pattern::ForEach(graph, environment.registry, MatchLayerNorm);
  Pattern::ForEach(graph, environment.registry, MatchAttention);
  return absl::OkStatus();
}

}  // namespace temper
