#include <algorithm>
#include <numeric>

#include "kernels/common/elements.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/reduce/arg_max_top_k.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

// Returns a kernel that calls `body(parameters, order, operands, row)` for each row.
template <typename Body>
KernelOr RowKernel(const KernelRequest& request, Body body) {
  const DType dtype = request.type(0).dtype();
  return NumericKernel(request, dtype, [=, p = request.params<TopKParams>()](const auto& args) {
    for (int64_t row = 0; row < p.rows(); ++row) body(p, Order(dtype), args, row);
    return absl::OkStatus();
  });
}

KernelOr PrepareArgExtreme(const KernelRequest& request) {
  return RowKernel(request, []<typename Wide>(const TopKParams& p, Order order,
                                              const WideArgs<Wide>& args, int64_t row) {
    args.out[0][row] =
        static_cast<Wide>(FindExtreme(p, row, args.in[0], order, p.largest, p.last_of_equals));
  });
}

// A NaN counts as the largest, and of equal elements the first comes first.
KernelOr PrepareTopK(const KernelRequest& request) {
  return RowKernel(request, []<typename Wide>(const TopKParams& p, Order order,
                                              const WideArgs<Wide>& args, int64_t row) {
    std::vector<int64_t> ranking(p.extent);
    std::iota(ranking.begin(), ranking.end(), 0);
    std::ranges::stable_sort(ranking, [&](int64_t first, int64_t second) {
      const Wide a = args.in[0][p.At(row, p.largest ? second : first)];
      const Wide b = args.in[0][p.At(row, p.largest ? first : second)];
      return order.Less(a, b) || (Order::IsNan(b) && !Order::IsNan(a));
    });
    const AxisRows kept = {p.outer, p.k, p.inner};
    for (int64_t i = 0; i < p.k; ++i) {
      args.out[0][kept.At(row, i)] = args.in[0][p.At(row, ranking[i])];
      if (args.wants(1)) args.out[1][kept.At(row, i)] = static_cast<Wide>(ranking[i]);
    }
  });
}

}  // namespace

void RegisterArgMaxTopKRef(Registry& registry) {
  registry.AddReference("ArgMax", PrepareArgExtreme);
  registry.AddReference("ArgMin", PrepareArgExtreme);
  registry.AddReference("TopK", PrepareTopK);
}

}  // namespace temper
