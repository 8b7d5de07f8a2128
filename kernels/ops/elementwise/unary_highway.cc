#include <numbers>

#include "kernels/backends/highway/float_kernel.h"
#include "kernels/backends/highway/target.h"
#include "kernels/ops/elementwise/unary.h"
#include "runtime/base/status.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/elementwise/unary_highway.cc"
#include "hwy/foreach_target.h"

#include "kernels/backends/highway/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace temper::HWY_NAMESPACE {
namespace {

// Near 0 this uses the Taylor series, which keeps the relative error small.
HWY_INLINE Floats Erf(Floats x) {
  const Floats square = x * x;
  const Floats near =
      x * (All(2 * std::numbers::inv_sqrtpi_v<float>) *
           Polynomial(square, {1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320,
                               1.0F / 9360, -1.0F / 75600, 1.0F / 685440, -1.0F / 6894720}));
  return hn::IfThenElse(square < All(1), near, hn::CopySign(All(1) - ErfTail(x), x));
}

// Clamps slope * x + offset to [0, 1]. A NaN stays NaN.
HWY_INLINE Floats Ramp(Floats x, Floats slope, Floats offset) {
  const Floats y = hn::MulAdd(slope, x, offset);
  return hn::IfThenElse(y > All(1), All(1), hn::IfThenZeroElse(y < All(0), y));
}

// Gelu's tanh approximation, using (1 + tanh(u)) / 2 = sigmoid(2u).
HWY_INLINE Floats TanhGelu(Floats x) {
  constexpr float kFactor = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return x * Sigmoid(x * hn::MulAdd(x * x, All(0.044715F * kFactor), All(kFactor)));
}

HWY_INLINE Floats Apply(UnaryFunction function, Floats x, Floats a, Floats b) {
  using enum UnaryFunction;
  switch (function) {
    case kAbs:
      return hn::Abs(x);
    case kNeg:
      return hn::Neg(x);
    // A result of zero has the input's sign, which not every target's rounding keeps.
    case kCeil:
      return hn::CopySign(hn::Ceil(x), x);
    case kFloor:
      return hn::CopySign(hn::Floor(x), x);
    case kRound:
      return hn::CopySign(hn::Round(x), x);
    case kReciprocal:
      return All(1) / x;
    case kSqrt:
      return hn::Sqrt(x);
    case kExp:
      return Exp(x);
    case kErf:
      return Erf(x);
    case kLeakyRelu:
      return hn::IfThenElse(x < All(0), a * x, x);
    case kElu:
      return hn::IfThenElse(x < All(0), a * (Exp(x) - All(1)), x);
    case kSelu:
      return b * hn::IfThenElse(x < All(0), a * (Exp(x) - All(1)), x);
    case kSwish:
      return x / (All(1) + Exp(hn::Neg(a * x)));
    case kHardSigmoid:
      return Ramp(x, a, b);
    case kHardSwish:
      return x * Ramp(x, All(1.0F / 6), All(0.5F));
    case kGelu:
      return hn::GetLane(a) == 0 ? Gelu(x) : TanhGelu(x);
    default:
      return x / (All(1) + hn::Abs(x));  // Softsign.
  }
}

void ApplyToRange(UnaryFunction function, UnaryParams params, const float* x, float* y,
                  int64_t count) {
  const Floats a = All(static_cast<float>(params.a)), b = All(static_cast<float>(params.b));
  for (int64_t i = 0; i < count; i += kLanes)
    StoreUpTo(Apply(function, LoadUpTo(x + i, count - i), a, b), y + i, count - i);
}

}  // namespace
}  // namespace temper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace temper {
namespace {

KernelOr PrepareUnary(const KernelRequest& request) {
  const auto map = [function = UnaryFunctionOf(request.node.op),
                    params = request.params<UnaryParams>(),
                    apply = TEMPER_VECTOR_CODE(ApplyToRange)](const FloatArgs& args) {
    args.pool.ParallelRanges(
        std::ssize(args.out[0]), 2 * sizeof(float), [&](int64_t begin, int64_t end) {
          apply(function, params, &args.in[0][begin], &args.out[0][begin], end - begin);
        });
  };
  // A half-precision result that is rounded through fp32 may differ from the reference, which only
  // Gelu's error bound allows.
  if (request.node.op != "Gelu") ABSL_RETURN_IF_ERROR(RequireVectorFloats(request));
  return FloatKernel(request, map,
                     {.layout = request.inputs[0].layout,
                      .inputs = {KernelTraits::Input::kInLayout},
                      .sharing = KernelTraits::Sharing::kInPlace});
}

}  // namespace

void RegisterUnaryHighway(Registry& registry) {
  for (const char* op :
       {"Abs", "Neg", "Ceil", "Floor", "Round", "Reciprocal", "Sqrt", "Exp", "Erf", "LeakyRelu",
        "Elu", "Selu", "Swish", "HardSigmoid", "HardSwish", "Softsign", "Gelu"})
    AddHighwayKernel(registry, op, PrepareUnary);
}

}  // namespace temper
#endif
