#include "kernels/ops/reduce/arg_max_top_k.h"

#include <utility>

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

// ArgMax, ArgMin and TopK.
namespace temper {
namespace {

absl::StatusOr<Resolved> ResolveArgExtreme(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.Int("axis"), x.rank()));
  if (x.dim(axis) == 0) return Invalid("axis ", axis, " of ", x.ToString(), " is empty");
  const TopKParams params{AxisRows::Of(x, axis, axis + 1), context.node.op == "ArgMax", 1,
                          context.Flag("select_last_index")};
  Dims dims = x.dims();
  dims[axis] = 1;
  if (!context.Flag("keepdims", true)) dims.erase(dims.begin() + axis);
  return OneOutput(DType::kInt64, std::move(dims), params);
}

absl::StatusOr<Resolved> ResolveTopK(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.Int("axis", -1), x.rank()));
  TopKParams params{AxisRows::Of(x, axis, axis + 1), context.Flag("largest", true)};
  ABSL_ASSIGN_OR_RETURN(params.k,
                        context.opset < 10 ? context.Int("k") : IntScalar(context, "K", 1));
  if (params.k < 0 || params.k > x.dim(axis))
    return Invalid("k is ", params.k, "; expected 0 to ", x.dim(axis));
  Dims dims = x.dims();
  dims[axis] = params.k;
  ABSL_ASSIGN_OR_RETURN(Resolved resolved, OneOutput(x.dtype(), std::move(dims), params));
  resolved.outputs.push_back(resolved.outputs[0].With(DType::kInt64));
  return resolved;
}

}  // namespace

void RegisterArgMaxTopK(Registry& registry) {
  using enum AttributeKind;
  using enum Presence;
  const InputSpec numbers = {"X", kNumericTypes};
  for (const char* name : {"ArgMax", "ArgMin"})
    registry.AddOp({name,
                    {numbers},
                    {{"axis", kInt}, {"keepdims", kInt}, {"select_last_index", kInt, 12}},
                    ResolveArgExtreme});
  registry.AddOp(
      {"TopK",
       {numbers, {"K", {DType::kInt64}, kRequired, Role::kShape, 10}},
       {{"axis", kInt}, {"k", kInt, 1, 9, kRequired}, {"largest", kInt, 11}, {"sorted", kInt, 11}},
       ResolveTopK,
       2});
}

}  // namespace temper
