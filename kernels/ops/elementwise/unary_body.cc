#include "kernels/ops/elementwise/unary_body.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE float RampOf(float x, float slope, float offset) {
  const float y = slope * x + offset;
  if (y < 0) return 0;
  return y > 1 ? 1 : y;
}

TEMPER_HOST_DEVICE float SoftplusOf(float x) { return (x > 0 ? x : 0) + log1pf(expf(-fabsf(x))); }

TEMPER_HOST_DEVICE float FunctionOf(const UnaryBodyParams& params, float x) {
  const float a = params.a, b = params.b;
  switch (params.function) {
    case UnaryFunction::kAbs:
      return fabsf(x);
    case UnaryFunction::kNeg:
      return -x;
    case UnaryFunction::kSign:
      return fabsf(x) > 0 ? copysignf(1, x) : x;
    case UnaryFunction::kCeil:
      return ceilf(x);
    case UnaryFunction::kFloor:
      return floorf(x);
    case UnaryFunction::kRound:
      return rintf(x);
    case UnaryFunction::kReciprocal:
      return 1 / x;
    case UnaryFunction::kSqrt:
      return sqrtf(x);
    case UnaryFunction::kExp:
      return expf(x);
    case UnaryFunction::kLog:
      return logf(x);
    case UnaryFunction::kErf:
      return erff(x);
    case UnaryFunction::kSin:
      return sinf(x);
    case UnaryFunction::kCos:
      return cosf(x);
    case UnaryFunction::kTan:
      return tanf(x);
    case UnaryFunction::kAsin:
      return asinf(x);
    case UnaryFunction::kAcos:
      return acosf(x);
    case UnaryFunction::kAtan:
      return atanf(x);
    case UnaryFunction::kSinh:
      return sinhf(x);
    case UnaryFunction::kCosh:
      return coshf(x);
    case UnaryFunction::kAsinh:
      return asinhf(x);
    case UnaryFunction::kAcosh:
      return acoshf(x);
    case UnaryFunction::kAtanh:
      return atanhf(x);
    case UnaryFunction::kLeakyRelu:
      return x < 0 ? a * x : x;
    case UnaryFunction::kThresholdedRelu:
      return x > a ? x : 0;
    case UnaryFunction::kElu:
      return x < 0 ? a * expm1f(x) : x;
    case UnaryFunction::kCelu:
      return x < 0 ? a * expm1f(x / a) : x;
    case UnaryFunction::kSelu:
      return b * (x < 0 ? a * expm1f(x) : x);
    case UnaryFunction::kSwish:
      return x / (1 + expf(-a * x));
    case UnaryFunction::kHardSigmoid:
      return RampOf(x, a, b);
    case UnaryFunction::kHardSwish:
      return x * RampOf(x, 1.0F / 6, 0.5F);
    case UnaryFunction::kSoftplus:
      return SoftplusOf(x);
    case UnaryFunction::kSoftsign:
      return x / (1 + fabsf(x));
    case UnaryFunction::kMish:
      return x * tanhf(SoftplusOf(x));
    case UnaryFunction::kGelu:
      break;
  }
  return a == 0 ? GeluOf(x) : x / 2 * (1 + tanhf(0.797884561F * (x + 0.044715F * x * x * x)));
}

template <int kWidth>
TEMPER_HOST_DEVICE void ApplyFunction(const ElementOperands& operands,
                                      const UnaryBodyParams& params, int64_t index) {
  Neighbors<float, kWidth> values = LoadFloats<kWidth>(operands.in[0], index * kWidth);
  for (float& value : values.at) value = FunctionOf(params, value);
  StoreFloats(operands.out[0], index * kWidth, values);
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kApplyFunction, UnaryBodyParams, ApplyFunction<1>)
TEMPER_ELEMENT_KERNEL(kApplyFunctionToQuads, UnaryBodyParams, ApplyFunction<kQuad>)

}  // namespace temper
