#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/common/elements.h"
#include "kernels/common/shapes.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/reduce/reduce.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

struct Reduction {
  explicit Reduction(const KernelRequest& request)
      : op(request.node.op),
        params(request.params<ReduceParams>()),
        type(request.type(0)),
        order(type.dtype()) {}

  // Calls `add` with each input element, and the index of its output element.
  template <typename Wide>
  void ForEachTerm(const WideArgs<Wide>& args, auto add) const {
    for (StridedCursor target(type.dims(), BroadcastStrides(params.kept, params.kept.size()));
         const Wide x : args.in[0]) {
      add(x, target.offset());
      target.Next();
    }
  }

  std::string op;
  ReduceParams params;
  TensorType type;
  Order order;
};

// ONNX leaves the mean of no terms open. Here it is NaN, or 0 for integers.
double Mean(double sum, int64_t terms, Order /*order*/) { return sum / static_cast<double>(terms); }

uint64_t Mean(uint64_t sum, int64_t terms, Order order) {
  if (terms == 0) return 0;
  return order.is_signed() ? static_cast<int64_t>(sum) / terms : sum / terms;
}

KernelOr PrepareSum(const KernelRequest& request) {
  return NumericKernel(request,
                       [r = Reduction(request)]<typename Wide>(const WideArgs<Wide>& args) {
                         const bool squares = r.op == "ReduceSumSquare", sizes = r.op == "ReduceL1";
                         r.ForEachTerm(args, [&](Wide x, int64_t i) {
                           if (squares) x *= x;
                           args.out[0][i] += sizes && r.order.Less(x, Wide{0}) ? -x : x;
                         });
                         if (r.params.mean) {
                           for (Wide& sum : args.out[0]) sum = Mean(sum, r.params.terms, r.order);
                         }
                         return absl::OkStatus();
                       });
}

KernelOr PrepareProduct(const KernelRequest& request) {
  return NumericKernel(request, [r = Reduction(request)](const auto& args) {
    std::ranges::fill(args.out[0], 1);
    r.ForEachTerm(args, [&](auto x, int64_t i) { args.out[0][i] *= x; });
    return absl::OkStatus();
  });
}

// Returns the lowest or the highest value of `dtype`, which is the maximum or the minimum of no
// terms.
template <typename Wide>
Wide FarEnd(DType dtype, bool lowest) {
  if constexpr (std::is_same_v<Wide, double>) {
    return (lowest ? -1 : 1) * std::numeric_limits<double>::infinity();
  } else {
    if (dtype == DType::kBool) return lowest ? 0 : 1;
    const uint64_t bottom =
        kSignedTypes.contains(dtype) ? ~uint64_t{0} << (8 * SizeOf(dtype) - 1) : 0;
    return lowest ? bottom : ~bottom;
  }
}

KernelOr PrepareExtreme(const KernelRequest& request) {
  return NumericKernel(request,
                       [r = Reduction(request)]<typename Wide>(const WideArgs<Wide>& args) {
                         const bool largest = r.op == "ReduceMax";
                         std::ranges::fill(args.out[0], FarEnd<Wide>(r.type.dtype(), largest));
                         r.ForEachTerm(args, [&](Wide x, int64_t i) {
                           args.out[0][i] = r.order.Extreme(largest, args.out[0][i], x);
                         });
                         return absl::OkStatus();
                       });
}

KernelOr PrepareFunctionOfSum(const KernelRequest& request) {
  return RealKernel(request, [r = Reduction(request)](const RealArgs& args) {
    const bool norm = r.op == "ReduceL2";
    r.ForEachTerm(args, [&](double x, int64_t i) { args.out[0][i] += norm ? x * x : x; });
    for (double& y : args.out[0]) y = norm ? std::sqrt(y) : std::log(y);
    return absl::OkStatus();
  });
}

KernelOr PrepareLogSumExp(const KernelRequest& request) {
  return RealKernel(request, [r = Reduction(request)](const RealArgs& args) {
    const std::span<double> y = args.out[0];
    // The largest finite term is subtracted, so that no exponential overflows.
    std::vector<double> shifts(y.size(), std::numeric_limits<double>::lowest());
    r.ForEachTerm(args, [&](double x, int64_t i) {
      if (std::isfinite(x)) shifts[i] = std::max(shifts[i], x);
    });
    r.ForEachTerm(args, [&](double x, int64_t i) { y[i] += std::exp(x - shifts[i]); });
    for (size_t i = 0; i < y.size(); ++i) y[i] = std::log(y[i]) + shifts[i];
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterReduceRef(Registry& registry) {
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceL1", "ReduceSumSquare"})
    registry.AddReference(op, PrepareSum);
  for (const char* op : {"ReduceMax", "ReduceMin"}) registry.AddReference(op, PrepareExtreme);
  for (const char* op : {"ReduceL2", "ReduceLogSum"})
    registry.AddReference(op, PrepareFunctionOfSum);
  registry.AddReference("ReduceProd", PrepareProduct);
  registry.AddReference("ReduceLogSumExp", PrepareLogSumExp);
}

}  // namespace temper
