#include <algorithm>
#include <cmath>

#include "kernels/common/elements.h"
#include "kernels/common/shapes.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/elementwise/binary.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

StridedCursor CursorOf(const Broadcasting& shapes, size_t input) {
  return {shapes.dims, BroadcastStrides(shapes.aligned[input], shapes.dims.size())};
}

// Combines the inputs from left to right.
template <typename Wide, typename Combine>
absl::Status Fold(const Broadcasting& shapes, const WideArgs<Wide>& args, Combine combine) {
  for (size_t i = 0; i < args.in.size(); ++i) {
    for (StridedCursor cursor = CursorOf(shapes, i); Wide& y : args.out[0]) {
      const Wide x = args.in[i][cursor.offset()];
      y = i == 0 ? x : static_cast<Wide>(combine(y, x));
      cursor.Next();
    }
  }
  return absl::OkStatus();
}

// `combine` takes an Order and two values, which are doubles if the first input has a float type.
template <typename Combine>
KernelOr FoldKernel(const KernelRequest& request, Combine combine) {
  const DType dtype = request.type(0).dtype();
  return NumericKernel(request, dtype,
                       [=, shapes = request.params<BinaryParams>().shapes](const auto& args) {
                         return Fold(shapes, args, std::bind_front(combine, Order(dtype)));
                       });
}

KernelOr PrepareComparison(const KernelRequest& request) {
  const std::string& op = request.node.op;
  return FoldKernel(request, [less = op.starts_with("Less"), greater = op.starts_with("Greater"),
                              equal = op.ends_with("Equal")](Order order, auto a, auto b) {
    return (less && order.Less(a, b)) || (greater && order.Less(b, a)) || (equal && a == b);
  });
}

KernelOr PrepareExtreme(const KernelRequest& request) {
  return FoldKernel(request, [largest = request.node.op == "Max"](Order order, auto a, auto b) {
    return order.Extreme(largest, a, b);
  });
}

KernelOr PreparePRelu(const KernelRequest& request) {
  return FoldKernel(request, [](Order order, auto x, auto slope) {
    return order.Less(x, decltype(x){0}) ? x * slope : x;
  });
}

KernelOr PrepareMean(const KernelRequest& request) {
  return RealKernel(request,
                    [p = request.params<BinaryParams>()](const RealArgs& args) -> absl::Status {
                      ABSL_RETURN_IF_ERROR(Fold(p.shapes, args, std::plus()));
                      for (double& y : args.out[0]) y /= static_cast<double>(args.in.size());
                      return absl::OkStatus();
                    });
}

KernelOr PrepareBits(const KernelRequest& request) {
  return IntegerKernel(
      request, [p = request.params<BinaryParams>(), op = request.node.op](const IntegerArgs& args) {
        if (op.ends_with("And")) return Fold(p.shapes, args, std::bit_and());
        if (op.ends_with("Xor")) return Fold(p.shapes, args, std::bit_xor());
        if (op.ends_with("Or")) return Fold(p.shapes, args, std::bit_or());
        return Fold(p.shapes, args, [&](uint64_t x, uint64_t bits) -> uint64_t {
          if (bits >= 64) return 0;  // Fixed: the bits of `x`.
          return p.variant ? x >> bits : x << bits;
        });
      });
}

double Remainder(Order /*order*/, double a, double b) { return std::fmod(a, b); }

uint64_t Remainder(Order order, uint64_t a, uint64_t b) {
  if (!order.is_signed()) return a % b;
  return static_cast<int64_t>(b) == -1 ? 0 : static_cast<int64_t>(a) % static_cast<int64_t>(b);
}

KernelOr PrepareMod(const KernelRequest& request) {
  const DType dtype = request.output().dtype();
  return NumericKernel(
      request, [=, p = request.params<BinaryParams>(), order = Order(dtype)](const auto& args) {
        if (!IsFloat(dtype) && std::ranges::count(args.in[1], 0) > 0)
          return Invalid("integer division by zero");
        return Fold(p.shapes, args, [&](auto a, auto b) {
          const auto rest = Remainder(order, a, b);
          const decltype(a) zero = 0;
          return !p.variant && rest != 0 && order.Less(rest, zero) != order.Less(b, zero) ? rest + b
                                                                                          : rest;
        });
      });
}

// The result wraps on overflow. A negative exponent gives the reciprocal, rounded toward zero.
uint64_t IntegerPower(uint64_t base, uint64_t exponent, bool is_negative) {
  if (is_negative && base != 1 && base != ~uint64_t{0}) return 0;
  uint64_t power = 1;
  for (; exponent != 0; exponent /= 2, base *= base) power *= exponent % 2 == 1 ? base : 1;
  return power;
}

KernelOr PreparePow(const KernelRequest& request) {
  const Broadcasting& shapes = request.params<BinaryParams>().shapes;
  if (IsFloat(request.type(0).dtype()) || IsFloat(request.type(1).dtype())) {
    return RealKernel(request, [shapes](const RealArgs& args) {
      return Fold(shapes, args, [](double x, double y) { return std::pow(x, y); });
    });
  }
  return IntegerKernel(request,
                       [shapes, order = Order(request.type(1).dtype())](const IntegerArgs& args) {
                         return Fold(shapes, args, [&](uint64_t x, uint64_t y) {
                           return IntegerPower(x, y, order.Less(y, uint64_t{0}));
                         });
                       });
}

KernelOr PrepareWhere(const KernelRequest& request) {
  return SimpleKernel([shapes = request.params<BinaryParams>().shapes](const LaunchArgs& args) {
    std::array cursors = {CursorOf(shapes, 0), CursorOf(shapes, 1), CursorOf(shapes, 2)};
    for (int64_t i = 0; i < args.outputs[0].elements(); ++i) {
      const size_t chosen = args.inputs[0].bytes()[cursors[0].offset()] != std::byte{0} ? 1 : 2;
      CopyElement(args.inputs[chosen], cursors[chosen].offset(), args.outputs[0], i);
      for (StridedCursor& cursor : cursors) cursor.Next();
    }
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterBinaryRef(Registry& registry) {
  for (const char* op : {"Equal", "Greater", "Less", "GreaterOrEqual", "LessOrEqual"})
    registry.AddReference(op, PrepareComparison);
  for (const char* op : {"And", "Or", "Xor", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitShift"})
    registry.AddReference(op, PrepareBits);
  registry.AddReference("Min", PrepareExtreme);
  registry.AddReference("Max", PrepareExtreme);
  registry.AddReference("Mean", PrepareMean);
  registry.AddReference("PRelu", PreparePRelu);
  registry.AddReference("Mod", PrepareMod);
  registry.AddReference("Pow", PreparePow);
  registry.AddReference("Where", PrepareWhere);
}

}  // namespace temper
