#include "kernels/common/shapes.h"
#include "runtime/base/status.h"
#include "runtime/graph/builder.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"

// MeanVarianceNormalization, as a function. ONNX's own body takes the variance as the mean square
// minus the squared mean. A large mean then cancels all of its digits, or makes it negative.
namespace temper {
namespace {

constexpr int kAxesAreAnInputSince = 18;
constexpr double kEpsilon = 1e-9;

absl::StatusOr<Graph> Expand(const NodeContext& context, const Registry& /*registry*/) {
  const Dims axes = context.Get("axes", Dims{0, 2, 3});
  for (const int64_t axis : axes)
    ABSL_RETURN_IF_ERROR(NormalizeAxis(axis, context.type(0).rank()).status());
  ABSL_ASSIGN_OR_RETURN(const Tensor axes_tensor, Tensor::From<int64_t>({std::ssize(axes)}, axes));
  // In half precision the epsilon would be 0, and the squares could overflow.
  const DType dtype = context.type(0).dtype();
  const DType wide = dtype == DType::kFloat64 ? dtype : DType::kFloat32;
  ABSL_ASSIGN_OR_RETURN(const Tensor epsilon, FromDoubles(TensorType().With(wide), {&kEpsilon, 1}));
  GraphBuilder body(context.opset);
  body.AddUntypedInput("input").AddConstant("axes", axes_tensor).AddConstant("epsilon", epsilon);
  const auto add_mean = [&](const std::string& of, const std::string& mean) {
    context.opset >= kAxesAreAnInputSince
        ? body.AddNode("ReduceMean", {of, "axes"}, {mean})
        : body.AddNode("ReduceMean", {of}, {mean}, {{"axes", axes}});
  };
  body.AddNode("Cast", {"input"}, {"x"}, {{"to", static_cast<int64_t>(wide)}});
  add_mean("x", "mean");
  body.AddNode("Sub", {"x", "mean"}, {"centered"})
      .AddNode("Mul", {"centered", "centered"}, {"squares"});
  add_mean("squares", "variance");
  return body.AddNode("Sqrt", {"variance"}, {"deviation"})
      .AddNode("Add", {"deviation", "epsilon"}, {"divisor"})
      .AddNode("Div", {"centered", "divisor"}, {"y"})
      .AddNode("Cast", {"y"}, {"output"}, {{"to", static_cast<int64_t>(dtype)}})
      .AddOutput("output")
      .Build();
}

}  // namespace

void RegisterMeanVarianceNorm(Registry& registry) {
  registry.AddOp({.name = "MeanVarianceNormalization",
                  .inputs = {{"X", kFloatTypes}},
                  .attributes = {{"axes", AttributeKind::kInts}},
                  .since = 9,
                  .expand = Expand});
}

}  // namespace temper
