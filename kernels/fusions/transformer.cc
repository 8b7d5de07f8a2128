#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "kernels/fusions/fusions.h"
#include "kernels/fusions/pattern.h"

// The activations of transformers, and the pass that tries all their patterns.
namespace temper {
namespace {

// Returns x if `value` is erf(x / sqrt 2), and otherwise kNoValue.
ValueId TakeErf(Pattern& pattern, ValueId value) {
  const Node* const erf = pattern.Take(value, "Erf");
  if (erf == nullptr) return kNoValue;
  if (const Node* const div = pattern.Take(erf->inputs[0], "Div"))
    return pattern.IsNumber(div->inputs[1], std::numbers::sqrt2_v<float>) ? div->inputs[0]
                                                                          : kNoValue;
  return pattern.Besides(pattern.Take(erf->inputs[0], "Mul"), std::numbers::sqrt2_v<float> / 2);
}

bool TakeCube(Pattern& pattern, ValueId value, ValueId x) {
  if (const Node* const power = pattern.Take(value, "Pow"))
    return power->inputs[0] == x && pattern.FixedScalar(power->inputs[1]) == 3;
  const Node* const square = pattern.Take(pattern.Besides(pattern.Take(value, "Mul"), x), "Mul");
  return square != nullptr && square->inputs == std::vector{x, x};
}

// Returns whether `value` is tanh(sqrt(2 / pi) * (x + 0.044715 x^3)).
bool TakeTanhOfCubic(Pattern& pattern, ValueId value, ValueId x) {
  constexpr auto kFactor = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  const Node* const tanh = pattern.Take(value, "Tanh");
  if (tanh == nullptr) return false;
  const ValueId cubic = pattern.Besides(pattern.Take(tanh->inputs[0], "Mul"), kFactor);
  const ValueId term = pattern.Besides(pattern.Take(cubic, "Add"), x);
  return TakeCube(pattern, pattern.Besides(pattern.Take(term, "Mul"), 0.044715F), x);
}

// Matches the product of x, 0.5 and 1 + erf(x / sqrt 2), in any order. A tanh may stand for the
// erf.
template <size_t kInnerSide>
std::optional<Node> MatchGelu(Pattern& pattern) {
  const Node& root = pattern.root();
  const Node* const inner =
      root.op == "Mul" ? pattern.Take(root.inputs[kInnerSide], "Mul") : nullptr;
  if (inner == nullptr) return std::nullopt;
  std::vector<ValueId> factors = {inner->inputs[0], inner->inputs[1], root.inputs[1 - kInnerSide]};
  if (std::erase_if(factors, [&](ValueId id) { return pattern.FixedScalar(id) == 0.5F; }) != 1)
    return std::nullopt;
  // x has several uses, so a factor that Peek finds with one use is the sum and not x.
  if (pattern.Peek(factors[0], "Add") != nullptr) std::swap(factors[0], factors[1]);
  const ValueId x = factors[0], curve = pattern.Besides(pattern.Take(factors[1], "Add"), 1.0F);
  Node fused{.op = "Gelu", .inputs = {x}};
  if (pattern.Peek(curve, "Tanh") != nullptr) fused.attributes["approximate"] = std::string("tanh");
  const bool matches =
      fused.attributes.empty() ? TakeErf(pattern, curve) == x : TakeTanhOfCubic(pattern, curve, x);
  return matches && pattern.SameType(x, pattern.result()) ? std::optional(fused) : std::nullopt;
}

// Matches x * sigmoid(x).
std::optional<Node> MatchSilu(Pattern& pattern) {
  const Node& root = pattern.root();
  const ValueId x = root.op == "Mul" ? pattern.BesidesOne(&root, "Sigmoid") : kNoValue;
  const Node* const sigmoid =
      x != kNoValue ? pattern.Take(pattern.Besides(&root, x), "Sigmoid") : nullptr;
  if (sigmoid == nullptr || sigmoid->inputs[0] != x) return std::nullopt;
  return Node{.op = "Swish", .inputs = {x}};
}

}  // namespace

absl::Status FuseTransformerBlocks(Graph& graph, const Environment& environment) {
  // Before opset 7, an attribute may align a broadcast differently from what the patterns assume.
  if (graph.opset < 7) return absl::OkStatus();
  std::vector<Pattern::Match> matches = {MatchGelu<0>,   MatchGelu<1>, MatchSilu,
                                         MatchLayerNorm, MatchRmsNorm, MatchAttention};
  // Only the GPU has tuned kernels for all of these in fp16.
  if (environment.gpu != nullptr) Pattern::ForEach(graph, environment, DType::kFloat16, matches);
  matches.insert(matches.end() - 1, {MatchRotationByConcat, MatchRotationOfHalves});
  Pattern::ForEach(graph, environment, DType::kFloat32, matches);
  return absl::OkStatus();
}

}  // namespace temper
