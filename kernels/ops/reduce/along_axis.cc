#include "kernels/ops/reduce/along_axis.h"

#include <utility>

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

LaneParams LanesOf(const TensorType& x, int axis, int end) {
  return {x.Extent(0, axis), x.Extent(axis, end), x.Extent(end, x.rank())};
}

absl::StatusOr<Resolved> ResolveArgExtreme(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.Int("axis"), x.rank()));
  if (x.dim(axis) == 0) return Invalid("axis ", axis, " of ", x.ToString(), " is empty");
  LaneParams params = LanesOf(x, axis, axis + 1);
  params.largest = context.node.op == "ArgMax";
  params.backwards = context.Flag("select_last_index");
  Dims dims = x.dims();
  dims[axis] = 1;
  if (!context.Flag("keepdims", true)) dims.erase(dims.begin() + axis);
  return OneOutput(DType::kInt64, std::move(dims), params);
}

absl::StatusOr<Resolved> ResolveTopK(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.Int("axis", -1), x.rank()));
  LaneParams params = LanesOf(x, axis, axis + 1);
  params.largest = context.Flag("largest", true);
  ABSL_ASSIGN_OR_RETURN(params.number,
                        context.opset < 10 ? context.Int("k") : IntScalar(context, "K", 1));
  if (params.number < 0 || params.number > x.dim(axis))
    return Invalid("k is ", params.number, "; expected 0 to ", x.dim(axis));
  Dims dims = x.dims();
  dims[axis] = params.number;
  ABSL_ASSIGN_OR_RETURN(Resolved resolved, OneOutput(x.dtype(), std::move(dims), params));
  resolved.outputs.push_back(resolved.outputs[0].With(DType::kInt64));
  return resolved;
}

absl::StatusOr<Resolved> ResolveCumSum(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_ASSIGN_OR_RETURN(const int64_t given, IntScalar(context, "axis", 1));
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, x.rank()));
  LaneParams params = LanesOf(x, axis, axis + 1);
  params.backwards = context.Flag("reverse");
  params.exclusive = context.Flag("exclusive");
  return Resolved{{x}, params};
}

// Before opset 13, everything from the axis on counts as one axis.
absl::StatusOr<Resolved> ResolveLikeSoftmax(const NodeContext& context) {
  const TensorType& x = context.type(0);
  const bool old = context.opset < 13;
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.Int("axis", old ? 1 : -1), x.rank()));
  return Resolved{{x}, LanesOf(x, axis, old ? x.rank() : axis + 1)};
}

absl::StatusOr<Resolved> ResolveLpNormalization(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.Int("axis", -1), x.rank()));
  LaneParams params = LanesOf(x, axis, axis + 1);
  params.number = context.Int("p", 2);
  if (params.number != 1 && params.number != 2)
    return Invalid("p is ", params.number, "; expected 1 or 2");
  return Resolved{{x}, params};
}

}  // namespace

void RegisterAlongAxis(Registry& registry) {
  using enum AttributeKind;
  using enum Presence;
  const InputSpec numbers = {"X", kNumericTypes};
  const InputSpec floats = {"X", kFloatTypes};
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
  registry.AddOp({"CumSum",
                  {numbers, {"axis", kIndexTypes, kRequired, Role::kShape}},
                  {{"exclusive", kInt}, {"reverse", kInt}},
                  ResolveCumSum,
                  1,
                  11});
  for (const char* name : {"LogSoftmax", "Hardmax"})
    registry.AddOp({name, {floats}, {{"axis", kInt}}, ResolveLikeSoftmax});
  registry.AddOp(
      {"LpNormalization", {floats}, {{"axis", kInt}, {"p", kInt}}, ResolveLpNormalization});
}

}  // namespace temper
