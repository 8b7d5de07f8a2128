#include "kernels/ops/norm/lp_norm.h"

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

// LpNormalization.
namespace temper {
namespace {

absl::StatusOr<Resolved> ResolveLpNorm(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.Int("axis", -1), x.rank()));
  const int64_t power = context.Int("p", 2);
  if (power != 1 && power != 2) return Invalid("p is ", power, "; expected 1 or 2");
  return Resolved{{x}, LpNormParams{AxisRows::Of(x, axis, axis + 1), power}};
}

}  // namespace

void RegisterLpNorm(Registry& registry) {
  using enum AttributeKind;
  registry.AddOp(
      {"LpNormalization", {{"X", kFloatTypes}}, {{"axis", kInt}, {"p", kInt}}, ResolveLpNorm});
}

}  // namespace temper
