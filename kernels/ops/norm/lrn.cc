#include "kernels/ops/norm/lrn.h"

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

// LRN: local response normalization.
namespace temper {
namespace {

absl::StatusOr<Resolved> ResolveLrn(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_RETURN_IF_ERROR(RequireRank(x, "X", 2));
  const int64_t size = context.Int("size");
  if (size < 1 || size > kMaxWindowParameter)
    return Invalid("size is ", size, "; expected 1 to ", kMaxWindowParameter);
  return Resolved{{x},
                  LrnParams{x.dim(1), x.Extent(2, x.rank()), size, context.Float("alpha", 1e-4F),
                            context.Float("beta", 0.75F), context.Float("bias", 1)}};
}

}  // namespace

void RegisterLrn(Registry& registry) {
  using enum AttributeKind;
  registry.AddOp({"LRN",
                  {{"X", kFloatTypes}},
                  {{"alpha", kFloat},
                   {"beta", kFloat},
                   {"bias", kFloat},
                   {"size", kInt, kMinOpset, kMaxOpset, Presence::kRequired}},
                  ResolveLrn});
}

}  // namespace temper
