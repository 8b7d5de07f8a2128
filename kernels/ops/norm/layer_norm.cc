#include "kernels/ops/norm/layer_norm.h"

#include <algorithm>

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

// LayerNormalization, RMSNormalization, InstanceNormalization and GroupNormalization.
namespace temper {
namespace {

// Each row is a group of channels. In InstanceNormalization, a group is one channel.
absl::StatusOr<Resolved> ResolveByChannel(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_RETURN_IF_ERROR(RequireRank(x, "X", 2));
  const int64_t groups = context.Int("num_groups", std::max<int64_t>(x.dim(1), 1));
  if (groups < 1 || x.dim(1) % groups != 0)
    return Invalid("num_groups is ", groups, "; expected a divisor of the channels of ",
                   x.ToString());
  ABSL_RETURN_IF_ERROR(RequireDims(context.type(1), "scale", {x.dim(1)}));
  ABSL_RETURN_IF_ERROR(RequireDims(context.type(2), "B", {x.dim(1)}));
  Dims per_channel(x.rank() - 1, 1);
  per_channel[0] = x.dim(1);
  return Resolved{{x},
                  LayerNormParams{x.Extent(1, x.rank()) / groups, context.Float("epsilon", 1e-5F),
                                  true, per_channel, per_channel}};
}

absl::StatusOr<Resolved> ResolveFromAxis(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.Int("axis", -1), x.rank()));
  const LayerNormParams params{x.Extent(axis, x.rank()), context.Float("epsilon", 1e-5F),
                               context.node.op == "LayerNormalization", context.type(1).dims(),
                               context.has_input(2) ? context.type(2).dims() : Dims()};
  if (!BroadcastsTo(params.scale, x.dims()) || !BroadcastsTo(params.bias, x.dims()))
    return Invalid("the scale ", ToString(params.scale), " or the bias ", ToString(params.bias),
                   " does not broadcast to ", x.ToString());
  ABSL_ASSIGN_OR_RETURN(const DType stash, DTypeAttribute(context, "stash_type", DType::kFloat32));
  Dims rows = x.dims();
  std::fill(rows.begin() + axis, rows.end(), 1);
  ABSL_ASSIGN_OR_RETURN(const TensorType statistic, TensorType::Make(stash, rows));
  return Resolved{{x.With(context.type(1).dtype()), statistic, statistic}, params};
}

}  // namespace

void RegisterLayerNorm(Registry& registry) {
  using enum AttributeKind;
  const InputSpec x = {"X", kFloatTypes};
  const std::vector<AttributeSpec> from_axis = {
      {"axis", kInt}, {"epsilon", kFloat}, {"stash_type", kInt}};
  registry.AddOp(
      {"InstanceNormalization", {x, {"scale"}, {"B"}}, {{"epsilon", kFloat}}, ResolveByChannel});
  registry.AddOp({"GroupNormalization",
                  {x, {"scale"}, {"bias"}},
                  {{"epsilon", kFloat},
                   {"num_groups", kInt, 21, kMaxOpset, Presence::kRequired},
                   {"stash_type", kInt}},
                  ResolveByChannel,
                  1,
                  21});
  registry.AddOp({"LayerNormalization",
                  {x, {"Scale"}, {"B", {}, Presence::kOptional}},
                  from_axis,
                  ResolveFromAxis,
                  3,
                  17});
  registry.AddOp(
      {"RMSNormalization", {x, {"scale", kFloatTypes}}, from_axis, ResolveFromAxis, 1, 23});
}

}  // namespace temper
