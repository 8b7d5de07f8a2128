#include "kernels/ops/softmax/softmax.h"

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

// Softmax, LogSoftmax and Hardmax.
namespace temper {
namespace {

// Before opset 13, everything from the axis on counts as one axis.
absl::StatusOr<Resolved> ResolveSoftmax(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_ASSIGN_OR_RETURN(const int axis,
                        NormalizeAxis(context.Int("axis", context.opset < 13 ? 1 : -1), x.rank()));
  const int end = context.opset < 13 ? x.rank() : axis + 1;
  return Resolved{{x}, SoftmaxParams{AxisRows::Of(x, axis, end)}};
}

}  // namespace

void RegisterSoftmax(Registry& registry) {
  for (const char* name : {"Softmax", "LogSoftmax", "Hardmax"})
    registry.AddOp(
        {name, {{"input", kFloatTypes}}, {{"axis", AttributeKind::kInt}}, ResolveSoftmax});
}

}  // namespace temper
