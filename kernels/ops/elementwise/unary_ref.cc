#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/elementwise/unary.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

double Softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double Ramp(double x, double slope, double offset) {
  return std::clamp(slope * x + offset, 0.0, 1.0);
}

double Sign(double x, UnaryParams /*p*/) {
  return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
}

double Gelu(double x, UnaryParams p) {
  if (p.a == 0) return Activate({Activation::Kind::kGelu}, x);
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

double Shrink(double x, UnaryParams p) {
  if (x < -p.a) return x + p.b;
  return x > p.a ? x - p.b : 0;
}

struct UnaryRow {
  std::string_view op;
  double (*real)(double, UnaryParams);
  // If this is null, integers are converted to double and pass through `real`.
  uint64_t (*integer)(uint64_t, bool is_negative) = nullptr;
};

using P = UnaryParams;
constexpr auto kFunctions = std::to_array<UnaryRow>({
    {"Abs", [](double x, P) { return std::abs(x); },
     [](uint64_t x, bool negative) { return negative ? -x : x; }},
    {"Neg", [](double x, P) { return -x; }, [](uint64_t x, bool) { return -x; }},
    {"Sign", Sign},
    {"BitwiseNot", nullptr, [](uint64_t x, bool) { return ~x; }},
    {"Not", [](double x, P) { return 1 - x; }},
    {"IsNaN", [](double x, P) { return std::isnan(x) ? 1.0 : 0; }},
    {"IsInf", [](double x, P p) { return std::isinf(x) && (x < 0 ? p.a : p.b) != 0 ? 1.0 : 0; }},
    {"Ceil", [](double x, P) { return std::ceil(x); }},
    {"Floor", [](double x, P) { return std::floor(x); }},
    {"Round", [](double x, P) { return std::nearbyint(x); }},
    {"Reciprocal", [](double x, P) { return 1 / x; }},
    {"Sqrt", [](double x, P) { return std::sqrt(x); }},
    {"Exp", [](double x, P) { return std::exp(x); }},
    {"Log", [](double x, P) { return std::log(x); }},
    {"Erf", [](double x, P) { return std::erf(x); }},
    {"Sin", [](double x, P) { return std::sin(x); }},
    {"Cos", [](double x, P) { return std::cos(x); }},
    {"Tan", [](double x, P) { return std::tan(x); }},
    {"Asin", [](double x, P) { return std::asin(x); }},
    {"Acos", [](double x, P) { return std::acos(x); }},
    {"Atan", [](double x, P) { return std::atan(x); }},
    {"Sinh", [](double x, P) { return std::sinh(x); }},
    {"Cosh", [](double x, P) { return std::cosh(x); }},
    {"Asinh", [](double x, P) { return std::asinh(x); }},
    {"Acosh", [](double x, P) { return std::acosh(x); }},
    {"Atanh", [](double x, P) { return std::atanh(x); }},
    {"LeakyRelu", [](double x, P p) { return x < 0 ? p.a * x : x; }},
    {"ThresholdedRelu", [](double x, P p) { return x > p.a ? x : 0; }},
    {"Elu", [](double x, P p) { return x < 0 ? p.a * std::expm1(x) : x; }},
    {"Celu", [](double x, P p) { return x < 0 ? p.a * std::expm1(x / p.a) : x; }},
    {"Selu", [](double x, P p) { return p.b * (x < 0 ? p.a * std::expm1(x) : x); }},
    {"Swish", [](double x, P p) { return x / (1 + std::exp(-p.a * x)); }},
    {"HardSigmoid", [](double x, P p) { return Ramp(x, p.a, p.b); }},
    {"HardSwish", [](double x, P) { return x * Ramp(x, 1.0 / 6, 0.5); }},
    {"Softplus", [](double x, P) { return Softplus(x); }},
    {"Softsign", [](double x, P) { return x / (1 + std::abs(x)); }},
    {"Mish", [](double x, P) { return x * std::tanh(Softplus(x)); }},
    {"Gelu", Gelu},
    {"Shrink", Shrink},
});

KernelOr PrepareUnary(const KernelRequest& request) {
  const UnaryRow& function = *std::ranges::find(kFunctions, request.node.op, &UnaryRow::op);
  const DType dtype = request.type(0).dtype();
  if (IsFloat(dtype) || function.integer == nullptr) {
    return RealKernel(request, [function, p = request.params<UnaryParams>()](const RealArgs& args) {
      std::ranges::transform(args.in[0], args.out[0].begin(),
                             [&](double x) { return function.real(x, p); });
      return absl::OkStatus();
    });
  }
  return IntegerKernel(
      request, [function, is_signed = kSignedTypes.contains(dtype)](const IntegerArgs& args) {
        std::ranges::transform(args.in[0], args.out[0].begin(), [&](uint64_t x) {
          return function.integer(x, is_signed && static_cast<int64_t>(x) < 0);
        });
        return absl::OkStatus();
      });
}

}  // namespace

void RegisterUnaryRef(Registry& registry) {
  for (const UnaryRow& function : kFunctions) registry.AddReference(function.op, PrepareUnary);
}

}  // namespace temper
