#include "kernels/ops/arithmetic/arithmetic.h"

#include <utility>

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

// Before opset 7 only the second input broadcasts, on request, and `axis` says where it starts.
absl::StatusOr<Resolved> ResolveWithAxis(const NodeContext& context, Arithmetic operation) {
  const TensorType& a = context.type(0);
  const TensorType& b = context.type(1);
  if (!context.Flag("broadcast"))
    ABSL_RETURN_IF_ERROR(RequireDims(b, "without broadcast, B", a.dims()));
  const int64_t axis = context.Int("axis", a.rank() - b.rank());
  if (axis < 0 || axis > a.rank() - b.rank())
    return Invalid(b.ToString(), " does not fit in ", a.ToString(), " from axis ", axis);
  Dims aligned = WithRank(b.dims(), axis + b.rank());
  aligned.resize(a.rank(), 1);
  if (!BroadcastsTo(aligned, a.dims()))
    return Invalid(b.ToString(), " does not broadcast to ", a.ToString(), " from axis ", axis);
  return Resolved{{a}, ArithmeticParams{operation, {a.dims(), aligned}}};
}

absl::StatusOr<Resolved> ResolveBroadcast(const NodeContext& context, Arithmetic operation) {
  Dims dims;
  for (const Operand& input : context.inputs) {
    ABSL_ASSIGN_OR_RETURN(dims, Broadcast(dims, input.type->dims()));
  }
  ArithmeticParams params{operation};
  for (const Operand& input : context.inputs)
    params.aligned.push_back(WithRank(input.type->dims(), dims.size()));
  return OneOutput(context.type(0).dtype(), std::move(dims), std::move(params));
}

absl::StatusOr<Resolved> ResolveSum(const NodeContext& context) {
  for (size_t i = 1; context.opset < 8 && i < context.inputs.size(); ++i) {
    ABSL_RETURN_IF_ERROR(
        RequireDims(context.type(i), "before opset 8, an input", context.type(0).dims()));
  }
  return ResolveBroadcast(context, Arithmetic::kAdd);
}

template <Arithmetic kOperation>
void AddBinary(Registry& registry, std::string_view name) {
  registry.AddOp({name,
                  {{"A", kNumericTypes}, {"B"}},
                  {{"axis", AttributeKind::kInt, 1, 6}, {"broadcast", AttributeKind::kInt, 1, 6}},
                  [](const NodeContext& context) {
                    return context.opset < 7 ? ResolveWithAxis(context, kOperation)
                                             : ResolveBroadcast(context, kOperation);
                  }});
}

}  // namespace

void RegisterArithmetic(Registry& registry) {
  AddBinary<Arithmetic::kAdd>(registry, "Add");
  AddBinary<Arithmetic::kSub>(registry, "Sub");
  AddBinary<Arithmetic::kMul>(registry, "Mul");
  AddBinary<Arithmetic::kDiv>(registry, "Div");
  registry.AddOp({"Sum", {{"data", kFloatTypes, Presence::kVariadic}}, {}, ResolveSum});
}

}  // namespace temper
