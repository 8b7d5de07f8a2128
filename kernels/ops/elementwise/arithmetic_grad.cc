#include "kernels/ops/elementwise/arithmetic.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

void ArithmeticGradient(Backward& g) {
  const auto& [operation, aligned] = g.params<ArithmeticParams>();
  for (size_t i = 0; i < aligned.size(); ++i) {
    if (!g.wants(i)) continue;
    Term gradient = g.dy();
    if (operation == Arithmetic::kMul) gradient = gradient * g.x(1 - i);
    if (operation == Arithmetic::kDiv) gradient = (i == 0 ? gradient : gradient * g.y()) / g.x(1);
    const bool negates = i == 1 && (operation == Arithmetic::kSub || operation == Arithmetic::kDiv);
    gradient = g.SumTo(gradient, aligned[i]);
    g.Set(i, negates ? Apply("Neg", gradient) : gradient);
  }
}

}  // namespace

void RegisterArithmeticGrad(Registry& registry) {
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Sum"})
    registry.AddGradient(op, {ArithmeticGradient});
}

}  // namespace temper
