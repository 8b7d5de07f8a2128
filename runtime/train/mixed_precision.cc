#include "runtime/train/mixed_precision.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/op/op_def.h"

namespace temper {
namespace {

constexpr auto kProducts =
    std::to_array<std::string_view>({"Conv", "ConvTranspose", "Gemm", "MatMul"});

// Operators whose first output has the element type of their first input. Types are inferred only
// once the shapes are known, so this list is how a product of two activations is known to be fp32.
constexpr auto kKeepElementType = std::to_array<std::string_view>(
    {"Add",     "AveragePool", "Concat",   "Div",      "Expand",
     "Flatten", "Gather",      "Gelu",     "Identity", "LayerNormalization",
     "MaxPool", "Mul",         "Relu",     "Reshape",  "Sigmoid",
     "Slice",   "Softmax",     "Split",    "Squeeze",  "Sub",
     "Tanh",    "Transpose",   "Unsqueeze"});

ValueId AppendNode(Graph& graph, std::string op, std::vector<ValueId> inputs,
                   Attributes attributes = {}) {
  const ValueId result = graph.AddValue({absl::StrCat("training/mixed/", graph.values.size())});
  graph.nodes.push_back({std::move(op), std::move(inputs), {result}, std::move(attributes)});
  return result;
}

Attributes CastTo(DType dtype) { return {{"to", static_cast<int64_t>(dtype)}}; }

bool YieldsFloat32(const Node& node, const std::vector<bool>& is_float32) {
  if (node.op == "Cast") return NodeContext{node}.Int("to") == static_cast<int>(DType::kFloat32);
  if (node.op == "Constant") {
    const auto value = NodeContext{node}.Get<Tensor>("value");
    return value.present() && value.dtype() == DType::kFloat32;
  }
  return std::ranges::count(kKeepElementType, node.op) > 0 && is_float32[node.inputs[0]];
}

}  // namespace

absl::Status CheckLossScaling(const LossScaling& scaling, int64_t step) {
  if (std::clamp(scaling.scale, kSmallestLossScale, kLargestLossScale) != scaling.scale)
    return Invalid("the loss scale is ", scaling.scale, "; expected 2^-16 to 2^32");
  if (std::min(scaling.steps_at_scale, scaling.skipped_steps) < 0 ||
      std::max(scaling.steps_at_scale, scaling.skipped_steps) > step)
    return Invalid("the counts of the loss scale are not within 0 to ", step);
  return absl::OkStatus();
}

LossScaling AfterStep(LossScaling scaling, bool overflowed, int64_t interval) {
  if (overflowed)
    return {std::max(scaling.scale / 2, kSmallestLossScale), 0, scaling.skipped_steps + 1};
  if (++scaling.steps_at_scale < interval) return scaling;
  return {std::min(scaling.scale * 2, kLargestLossScale), 0, scaling.skipped_steps};
}

void ComputeProductsIn(DType half, Graph& graph) {
  std::vector<bool> is_float32;
  is_float32.reserve(graph.values.size());
  for (const Value& value : graph.values)
    is_float32.push_back(value.constant.present() && value.constant.dtype() == DType::kFloat32);
  for (const Port& input : graph.inputs)
    is_float32[input.value] = input.declared && input.declared->dtype == DType::kFloat32;

  for (Node& node : std::exchange(graph.nodes, {})) {
    const ValueId result = node.output(0);
    // All operands of a product have one element type.
    const bool is_product = result != kNoValue && std::ranges::count(kProducts, node.op) > 0 &&
                            std::ranges::any_of(node.inputs, [&](ValueId id) {
                              return id != kNoValue && is_float32[id];
                            });
    if (result != kNoValue) is_float32[result] = is_product || YieldsFloat32(node, is_float32);
    if (!is_product) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    for (ValueId& id : node.inputs) {
      if (id != kNoValue) id = AppendNode(graph, "Cast", {id}, CastTo(half));
    }
    std::string name(graph.NameOf(node));
    const ValueId product =
        AppendNode(graph, std::move(node.op), std::move(node.inputs), std::move(node.attributes));
    graph.nodes.back().name = std::move(name);
    graph.nodes.push_back({"Cast", {product}, {result}, CastTo(DType::kFloat32)});
  }
}

ValueId AppendScaledLoss(Graph& graph, ValueId loss, ValueId scale) {
  return AppendNode(graph, "Mul",
                    {AppendNode(graph, "Cast", {loss}, CastTo(DType::kFloat32)), scale});
}

ValueId AppendUnscaled(Graph& graph, ValueId gradient, DType dtype, ValueId scale) {
  if (dtype != DType::kFloat32) scale = AppendNode(graph, "Cast", {scale}, CastTo(dtype));
  return AppendNode(graph, "Div", {gradient, scale});
}

ValueId AppendTotal(Graph& graph, std::span<const ValueId> values) {
  ValueId total = graph.AddConstant("training/mixed/zero", Tensor::From<float>({}, {0}).value());
  for (const ValueId value : values) {
    const ValueId sum = AppendNode(graph, "ReduceSum", {value}, {{"keepdims", int64_t{0}}});
    total = AppendNode(graph, "Add",
                       {total, AppendNode(graph, "Cast", {sum}, CastTo(DType::kFloat32))});
  }
  return total;
}

}  // namespace temper
