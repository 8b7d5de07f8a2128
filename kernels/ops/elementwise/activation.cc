#include "kernels/ops/elementwise/activation.h"

#include <cfloat>

#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"

// Relu, Clip, Tanh and Sigmoid: the activations that can be fused onto a convolution. The other
// functions of one element are in unary.cc.
namespace temper {
namespace {

template <Activation::Kind kKind>
absl::StatusOr<Resolved> ResolveFixed(const NodeContext& context) {
  const Activation activation{kKind};
  return Resolved{{context.type(0)}, ActivationParams{activation, activation}};
}

absl::StatusOr<Resolved> ResolveClip(const NodeContext& context) {
  const DType dtype = context.type(0).dtype();
  Activation base{Activation::Kind::kClip, context.Float("min", -FLT_MAX),
                  context.Float("max", FLT_MAX)};
  if (context.opset >= 11 && IsFloat(dtype)) {
    base.high = FormatOf(dtype).max;
    base.low = -base.high;
  }
  if (context.opset < 11 && !IsFloat(dtype))
    return Invalid("integers need opset 12, got ", context.opset);

  Activation fixed = base;
  bool known = true;
  for (const size_t input : {1, 2}) {
    if (!context.has_input(input)) continue;
    if (context.type(input).elements() != 1)
      return Invalid("a bound is ", context.type(input).ToString(), "; expected a scalar");
    known = known && context.constant(input) != nullptr;
    if (known) (input == 1 ? fixed.low : fixed.high) = ToDoubles(*context.constant(input))[0];
  }
  return Resolved{{context.type(0)},
                  ActivationParams{base, known && fixed.low <= fixed.high ? std::optional(fixed)
                                                                          : std::nullopt}};
}

}  // namespace

absl::StatusOr<Activation> FixedActivation(const KernelRequest& request) {
  const std::optional<Activation>& fixed = request.params<ActivationParams>().fixed;
  if (!fixed) return Unsupported("the bounds are not constant, or min is above max");
  return *fixed;
}

void RegisterActivation(Registry& registry) {
  using enum Activation::Kind;
  registry.AddOp({"Relu", {{"X", kFloatTypes | kSignedTypes}}, {}, ResolveFixed<kRelu>});
  registry.AddOp({"Tanh", {{"input", kFloatTypes}}, {}, ResolveFixed<kTanh>});
  registry.AddOp({"Sigmoid", {{"X", kFloatTypes}}, {}, ResolveFixed<kSigmoid>});
  registry.AddOp({"Clip",
                  {{"input", kNumericTypes},
                   {"min", {}, Presence::kOptional, Role::kData, 11},
                   {"max", {}, Presence::kOptional, Role::kData, 11}},
                  {{"min", AttributeKind::kFloat, 1, 10}, {"max", AttributeKind::kFloat, 1, 10}},
                  ResolveClip});
}

}  // namespace temper
