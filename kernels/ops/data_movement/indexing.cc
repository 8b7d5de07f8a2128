#include "kernels/ops/data_movement/indexing.h"

#include <algorithm>
#include <utility>

#include "kernels/common/shapes.h"
#include "kernels/common/window.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

// The shape of what the indices pick.
absl::StatusOr<Dims> PickedElements(const NodeContext& context, IndexingParams& params) {
  const TensorType& x = context.type(0);
  const TensorType& indices = context.type(1);
  ABSL_ASSIGN_OR_RETURN(params.axis, NormalizeAxis(context.Int("axis"), x.rank()));
  ABSL_RETURN_IF_ERROR(RequireRank(indices, "indices", x.rank(), x.rank()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != params.axis && indices.dim(axis) > x.dim(axis))
      return Invalid("indices are ", indices.ToString(), ", longer on axis ", axis,
                     " than the data ", x.ToString());
  }
  return indices.dims();
}

absl::StatusOr<Dims> PickedSlices(const NodeContext& context, IndexingParams& params) {
  const TensorType& x = context.type(0);
  const Dims& indices = context.type(1).dims();
  const int64_t batch = context.Int("batch_dims");
  if (batch < 0 || batch >= std::ssize(indices) || batch > x.rank() ||
      indices.back() > x.rank() - batch ||
      !std::equal(indices.begin(), indices.begin() + batch, x.dims().begin()))
    return Invalid("indices ", ToString(indices), " do not fit the data ", x.ToString(),
                   " with batch_dims ", batch);
  params.axis = static_cast<int>(batch);
  Dims dims(indices.begin(), indices.end() - 1);
  dims.insert(dims.end(), x.dims().begin() + batch + indices.back(), x.dims().end());
  return dims;
}

absl::StatusOr<Resolved> ResolveIndexing(const NodeContext& context) {
  IndexingParams params{context.node.op.ends_with("ND")};
  ABSL_ASSIGN_OR_RETURN(
      Dims picked, params.tuples ? PickedSlices(context, params) : PickedElements(context, params));
  if (!context.has_input(2)) return OneOutput(context.type(0).dtype(), std::move(picked), params);
  ABSL_RETURN_IF_ERROR(RequireDims(context.type(2), "updates", picked));
  ABSL_ASSIGN_OR_RETURN(const int reduction,
                        Choice(context, "reduction", {"none", "add", "mul", "max", "min"}));
  params.reduction = static_cast<IndexingParams::Reduction>(reduction);
  return Resolved{{context.type(0)}, params};
}

absl::StatusOr<Resolved> ResolveMaxUnpool(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_RETURN_IF_ERROR(RequireRank(x, "X", 3));
  ABSL_RETURN_IF_ERROR(RequireDims(context.type(1), "I", x.dims()));
  Node node = context.node;
  if (context.has_input(2)) node.attributes.erase("pads");
  ABSL_ASSIGN_OR_RETURN(const Window window,
                        ResolveTransposedWindow({node, context.opset, context.inputs},
                                                context.Get<Dims>("kernel_shape")));
  ABSL_ASSIGN_OR_RETURN(
      const TensorType indexed,
      TensorType::Make(x.dtype(), Collect(window, &WindowAxis::input, {x.dim(0), x.dim(1)})));
  ABSL_ASSIGN_OR_RETURN(const std::optional<Dims> stated,
                        IntList(context, "the output's shape", 2));
  const Dims dims = stated.value_or(indexed.dims());
  if (!std::ranges::equal(indexed.dims(), dims, std::less_equal()))
    return Invalid("output_shape is ", ToString(dims), "; expected at least ",
                   ToString(indexed.dims()));
  return OneOutput(x.dtype(), dims, indexed);
}

}  // namespace

void RegisterIndexing(Registry& registry) {
  using enum AttributeKind;
  const InputSpec data = {"data", kAnyDType}, numbers = {"indices", kIndexTypes},
                  tuples = {"indices", {DType::kInt64}};
  const AttributeSpec axis = {"axis", kInt}, reduction = {"reduction", kString, 16};
  registry.AddOp({"GatherElements", {data, numbers}, {axis}, ResolveIndexing, 1, 11});
  registry.AddOp({"GatherND", {data, tuples}, {{"batch_dims", kInt, 12}}, ResolveIndexing, 1, 11});
  registry.AddOp({"Scatter", {data, numbers, {"updates"}}, {axis}, ResolveIndexing, 1, 9});
  registry.AddOp(
      {"ScatterElements", {data, numbers, {"updates"}}, {axis, reduction}, ResolveIndexing, 1, 11});
  registry.AddOp({"ScatterND", {data, tuples, {"updates"}}, {reduction}, ResolveIndexing, 1, 11});
  registry.AddOp({"MaxUnpool",
                  {{"X", kFloatTypes},
                   {"I", {DType::kInt64}},
                   {"output_shape", {DType::kInt64}, Presence::kOptional, Role::kShape}},
                  {{"kernel_shape", kInts, 9, kMaxOpset, Presence::kRequired},
                   {"pads", kInts},
                   {"strides", kInts}},
                  ResolveMaxUnpool,
                  1,
                  9});
}

}  // namespace temper
