#include <numbers>

#include "kernels/ops/elementwise/unary.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

Term GeluSlope(Term x, const UnaryParams& p) {
  using namespace std::numbers;  // NOLINT(google-build-using-namespace)
  if (p.a == 0)
    return (Apply("Erf", x / sqrt2) + 1) * 0.5 +
           x * Apply("Exp", x * x * -0.5) * (inv_sqrtpi / sqrt2);
  constexpr double kFactor = sqrt2 * inv_sqrtpi, kCubic = 0.044715;
  const Term square = x * x;
  const Term t = Apply("Tanh", x * (square * kCubic + 1) * kFactor);
  return (t + 1 + x * (1 - t * t) * (square * (3 * kCubic) + 1) * kFactor) * 0.5;
}

Term Either(Term condition, double a, Term b) {
  return Select(condition, b.owner->Number(b, a), b);
}

// Returns the derivative of `op` at the input `x`, whose output is `y`. It is absent where it is
// always 0.
Term SlopeOf(std::string_view op, Term x, Term y, const UnaryParams& p) {
  using enum UnaryFunction;
  const auto number = [&](double value) { return x.owner->Number(x, value); };
  switch (UnaryFunctionOf(op)) {
    case kAbs:
      return Apply("Sign", x);
    case kNeg:
      return number(-1);
    case kSign:
    case kCeil:
    case kFloor:
    case kRound:
      break;
    case kReciprocal:
      return y * y * -1;
    case kSqrt:
      return 0.5 / y;
    case kExp:
      return y;
    case kLog:
      return 1 / x;
    case kErf:
      return Apply("Exp", x * x * -1) * (2 * std::numbers::inv_sqrtpi);
    case kSin:
      return Apply("Cos", x);
    case kCos:
      return Apply("Sin", x) * -1;
    case kTan:
      return y * y + 1;
    case kAsin:
      return 1 / Apply("Sqrt", 1 - x * x);
    case kAcos:
      return -1 / Apply("Sqrt", 1 - x * x);
    case kAtan:
      return 1 / (x * x + 1);
    case kSinh:
      return Apply("Cosh", x);
    case kCosh:
      return Apply("Sinh", x);
    case kAsinh:
      return 1 / Apply("Sqrt", x * x + 1);
    case kAcosh:
      return 1 / Apply("Sqrt", x * x - 1);
    case kAtanh:
      return 1 / (1 - x * x);
    case kLeakyRelu:
      return Either(x > 0, 1, number(p.a));
    case kThresholdedRelu:
      return Either(x > p.a, 1, number(0));
    case kElu:
      return Either(x > 0, 1, Apply("Exp", x) * p.a);
    case kCelu:
      return Either(x > 0, 1, Apply("Exp", x / p.a));
    case kSelu:
      return Either(x > 0, p.b, Apply("Exp", x) * (p.a * p.b));
    case kSwish: {
      const Term gate = Apply("Sigmoid", x * p.a);
      return gate + y * (1 - gate) * p.a;
    }
    case kHardSigmoid:
      return OnlyWhere(y > 0, Either(y < 1, p.a, number(0)));
    case kHardSwish:
      return OnlyWhere(x > -3, Either(x > 3, 1, x / 3 + 0.5));
    case kSoftplus:
      return Apply("Sigmoid", x);
    case kSoftsign: {
      const Term divisor = Apply("Abs", x) + 1;
      return 1 / (divisor * divisor);
    }
    case kMish: {
      const Term t = Apply("Tanh", Apply("Softplus", x));
      return t + x * Apply("Sigmoid", x) * (1 - t * t);
    }
    case kGelu:
      return GeluSlope(x, p);
  }
  return {};
}

void UnaryGradient(Backward& g) {
  if (const Term slope = SlopeOf(g.node.op, g.x(), g.y(), g.params<UnaryParams>()); slope.present())
    g.Set(0, g.dy() * slope);
}

}  // namespace

void RegisterUnaryGrad(Registry& registry) {
  for (const std::string_view op : UnaryFunctionOperators())
    registry.AddGradient(op, {UnaryGradient});
}

}  // namespace temper
