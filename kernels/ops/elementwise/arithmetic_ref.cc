#include <algorithm>

#include "kernels/common/shapes.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/elementwise/arithmetic.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

double Divide(double a, double b, bool /*is_signed*/) { return a / b; }

// Rounds toward zero. The lowest value divided by -1 wraps, as sums and products do.
uint64_t Divide(uint64_t a, uint64_t b, bool is_signed) {
  if (!is_signed) return a / b;
  if (static_cast<int64_t>(b) == -1) return -a;
  return static_cast<int64_t>(a) / static_cast<int64_t>(b);
}

template <typename Wide>
Wide Combine(Arithmetic operation, Wide a, Wide b, bool is_signed) {
  switch (operation) {
    case Arithmetic::kAdd:
      return a + b;
    case Arithmetic::kSub:
      return a - b;
    case Arithmetic::kMul:
      return a * b;
    case Arithmetic::kDiv:
      break;
  }
  return Divide(a, b, is_signed);
}

KernelOr PrepareArithmetic(const KernelRequest& request) {
  return NumericKernel(request, [params = request.params<ArithmeticParams>(),
                                 type = request.output()](const auto& args) {
    if (params.operation == Arithmetic::kDiv && !IsFloat(type.dtype()) &&
        std::ranges::count(args.in[1], 0) > 0)
      return Invalid("integer division by zero");
    const bool is_signed = kSignedTypes.contains(type.dtype());
    for (size_t i = 0; i < args.in.size(); ++i) {
      const auto input = args.in[i];
      StridedCursor cursor(type.dims(), BroadcastStrides(params.aligned[i], type.rank()));
      for (auto& y : args.out[0]) {
        y = i == 0 ? input[cursor.offset()]
                   : Combine(params.operation, y, input[cursor.offset()], is_signed);
        cursor.Next();
      }
    }
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterArithmeticRef(Registry& registry) {
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Sum"})
    registry.AddReference(op, PrepareArithmetic);
}

}  // namespace temper
