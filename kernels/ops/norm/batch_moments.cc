#include "kernels/ops/norm/batch_moments.h"

#include "kernels/common/shapes.h"
#include "kernels/ops/norm/batch_norm.h"
#include "runtime/autodiff/training_form.h"
#include "runtime/graph/builder.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"

// Normalization by the statistics of the batch, as training needs it: training.BatchNorm, and the
// two internal operators that it and the gradients of the normalizations are made of.
namespace temper {
namespace {

absl::StatusOr<Resolved> ResolveMoments(const NodeContext& context) {
  const TensorType& x = context.type(0);
  const int spatial = std::min(x.rank(), 2);
  const BatchMomentsParams params{x.dim(0), x.Extent(1, spatial), x.Extent(spatial, x.rank()),
                                  context.Float("epsilon", 0)};
  ABSL_ASSIGN_OR_RETURN(Resolved resolved,
                        OneOutput(StatisticsOf(x.dtype()), {params.channels}, params));
  resolved.outputs.push_back(resolved.outputs[0]);
  return resolved;
}

absl::StatusOr<Resolved> ResolveBackward(const NodeContext& context) {
  ABSL_RETURN_IF_ERROR(RequireDims(context.type(1), "the gradient", context.type(0).dims()));
  ABSL_ASSIGN_OR_RETURN(Resolved resolved, ResolveMoments(context));
  resolved.outputs.insert(resolved.outputs.begin(), context.type(0));
  return resolved;
}

// The moments are a node of their own, so that the gradient can share them as a common
// subexpression.
absl::StatusOr<Graph> ExpandBatchNorm(const NodeContext& context, const Registry& registry) {
  ABSL_ASSIGN_OR_RETURN(const Resolved resolved, ResolveAsOnnx(context, registry));
  const auto& params = std::any_cast<const BatchNormParams&>(resolved.params);
  GraphBuilder builder(context.opset);
  for (const char* input : {"X", "scale", "B", "old mean", "old var"})
    builder.AddUntypedInput(input);
  builder.AddNode(std::string(kChannelMomentsOp), {"X"}, {"mean", "var"})
      .AddNode("BatchNormalization", {"X", "scale", "B", "mean", "var"}, {"Y"},
               {{"epsilon", static_cast<float>(params.epsilon)}})
      .AddOutput("Y");
  for (const size_t output : {1, 2}) {
    if (context.node.output(output) == kNoValue) continue;
    const std::string name = output == 1 ? "mean" : "var";
    const DType dtype = context.type(output + 2).dtype();
    ABSL_ASSIGN_OR_RETURN(Tensor gain,
                          FromDoubles(TensorType().With(dtype), std::array{1 - params.momentum}));
    builder.AddConstant(name + " gain", std::move(gain))
        .AddNode("Cast", {name}, {"cast " + name}, {{"to", static_cast<int64_t>(dtype)}})
        .AddNode("Sub", {"cast " + name, "old " + name}, {name + " gap"})
        .AddNode("Mul", {name + " gap", name + " gain"}, {name + " change"})
        .AddNode("Add", {"old " + name, name + " change"}, {"new " + name})
        .AddOutput("new " + name);
  }
  return builder.Build();
}

}  // namespace

absl::StatusOr<Resolved> ResolveAsOnnx(const NodeContext& context, const Registry& registry) {
  Node node = context.node;
  node.attributes["training_mode"] = int64_t{1};
  return registry.FindOp("BatchNormalization")->resolve({node, kMaxOpset, context.inputs});
}

void RegisterBatchMoments(Registry& registry) {
  const InputSpec x = {"X", kFloatTypes}, scale = {"scale", kFloatTypes},
                  mean = {"mean", kFloatTypes}, variance = {"var", kFloatTypes};
  registry.AddOp({kChannelMomentsOp, {x}, {}, ResolveMoments, 2});
  registry.AddOp(
      {kBatchNormBackwardOp, {x, {"dY"}, scale, mean, variance}, {}, ResolveBackward, 3});
  registry.AddOp(
      {.name = kBatchNormOp,
       .inputs = {x, scale, {"B", kFloatTypes}, mean, variance},
       .attributes = {{"epsilon", AttributeKind::kFloat}, {"momentum", AttributeKind::kFloat}},
       .max_outputs = 3,
       .since = kMinGradientOpset,
       .expand = ExpandBatchNorm});
}

}  // namespace temper
