// The operators that runtime/train writes into a model, apart from training.BatchNorm.

#include "kernels/common/shapes.h"
#include "runtime/autodiff/gradient.h"
#include "runtime/autodiff/training_form.h"
#include "runtime/base/status.h"
#include "runtime/graph/builder.h"

namespace temper {
namespace {

absl::StatusOr<Graph> RefuseAssign(const NodeContext& /*context*/, const Registry& /*registry*/) {
  return Invalid("a session's weights are constant; only a Trainer can assign them");
}

absl::StatusOr<Resolved> ResolveDropout(const NodeContext& context) {
  ABSL_RETURN_IF_ERROR(RequireOneElement(context.type(1), "the ratio"));
  ABSL_RETURN_IF_ERROR(RequireOneElement(context.type(2), "the key"));
  return Resolved{{context.type(0), context.type(0).With(DType::kBool)}};
}

absl::StatusOr<Graph> ExpandCrossEntropy(const NodeContext& context, const Registry& /*registry*/) {
  const TensorType& scores = context.type(0);
  if (scores.rank() < 2 || scores.Extent(2, scores.rank()) != 1)
    return Invalid("the scores are ", scores.ToString(),
                   "; expected one for each example and class");
  ABSL_RETURN_IF_ERROR(RequireDims(context.type(1), "labels", {scores.dim(0)}));
  const auto matrix = [&](int64_t columns) {
    return Attributes{{"shape", Dims{scores.dim(0), columns}}, {"allowzero", int64_t{1}}};
  };
  const Attributes by_class = {{"axis", int64_t{1}}};
  return GraphBuilder(context.opset)
      .AddUntypedInput("scores")
      .AddUntypedInput("labels")
      .AddNode("Reshape", {"scores"}, {"matrix"}, matrix(scores.dim(1)))
      .AddNode("Reshape", {"labels"}, {"column"}, matrix(1))
      .AddNode("LogSoftmax", {"matrix"}, {"logs"}, by_class)
      .AddNode("GatherElements", {"logs", "column"}, {"right"}, by_class)
      .AddNode("ReduceMean", {"right"}, {"mean"}, {{"keepdims", int64_t{0}}})
      .AddNode("Neg", {"mean"}, {"loss"})
      .AddOutput("loss")
      .Build();
}

}  // namespace

void RegisterTraining(Registry& registry) {
  RegisterGradientOps(registry);
  registry.AddOp(
      {.name = kAssignOp, .inputs = {{"weight", kAnyDType}, {"value"}}, .expand = RefuseAssign});
  registry.AddOp({kDropoutOp,
                  {{"data", kFloatTypes}, {"ratio", kFloatTypes}, {"key", {DType::kInt64}}},
                  {{"salt", AttributeKind::kInt}},
                  ResolveDropout,
                  2});
  registry.AddOp({.name = kCrossEntropyOp,
                  .inputs = {{"scores", kFloatTypes}, {"labels", {DType::kInt64}}},
                  .expand = ExpandCrossEntropy});
}

}  // namespace temper
