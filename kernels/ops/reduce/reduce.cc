#include "kernels/ops/reduce/reduce.h"

#include <utility>

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

// ReduceSum and the other Reduce operators.
namespace temper {
namespace {

absl::StatusOr<Resolved> ResolveReduce(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_ASSIGN_OR_RETURN(const std::optional<Dims> given, IntList(context, "axes", 1));
  const Dims axes = given.value_or(Dims());
  ABSL_ASSIGN_OR_RETURN(std::vector<bool> reduced, AxisMask(axes, x.rank()));
  if (axes.empty() && !context.Flag("noop_with_empty_axes")) reduced.flip();

  ReduceParams params{x.dims(), 1, context.node.op == "ReduceMean"};
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (reduced[axis]) params.terms *= std::exchange(params.kept[axis], 1);
    if (!reduced[axis] || context.Flag("keepdims", true)) dims.push_back(params.kept[axis]);
  }
  return OneOutput(x.dtype(), std::move(dims), std::move(params));
}

void AddReduction(Registry& registry, std::string_view name, int axes_input_since,
                  DTypeSet dtypes = kNumericTypes) {
  using enum AttributeKind;
  registry.AddOp({name,
                  {{"data", dtypes},
                   {"axes", {DType::kInt64}, Presence::kOptional, Role::kShape, axes_input_since}},
                  {{"axes", kInts, 1, axes_input_since - 1},
                   {"keepdims", kInt},
                   {"noop_with_empty_axes", kInt, axes_input_since}},
                  ResolveReduce});
}

}  // namespace

void RegisterReduce(Registry& registry) {
  AddReduction(registry, "ReduceSum", 13);
  for (const char* name : {"ReduceMean", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum",
                           "ReduceLogSumExp", "ReduceProd"})
    AddReduction(registry, name, 18);
  for (const char* name : {"ReduceMax", "ReduceMin"}) AddReduction(registry, name, 18, kAnyDType);
}

}  // namespace temper
