#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/common/elements.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/reduce/along_axis.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

// The index of the largest or smallest element. A NaN wins.
template <typename Wide>
int64_t FindExtreme(const LaneParams& p, Order order, std::span<const Wide> x, int64_t lane) {
  int64_t best = p.backwards ? p.extent - 1 : 0;
  for (int64_t step = 1; step < p.extent && !Order::IsNan(x[p.At(lane, best)]); ++step) {
    const int64_t index = p.backwards ? p.extent - 1 - step : step;
    const Wide leader = x[p.At(lane, best)];
    if (order.Extreme(p.largest, leader, x[p.At(lane, index)]) != leader) best = index;
  }
  return best;
}

// `body` takes the parameters, an Order, the operands and a lane.
template <typename Body>
KernelOr LaneKernel(const KernelRequest& request, Body body) {
  const DType dtype = request.type(0).dtype();
  return NumericKernel(request, dtype, [=, p = request.params<LaneParams>()](const auto& args) {
    for (int64_t lane = 0; lane < p.lanes(); ++lane) body(p, Order(dtype), args, lane);
    return absl::OkStatus();
  });
}

KernelOr RealLaneKernel(const KernelRequest& request,
                        void (*body)(const LaneParams&, const RealArgs&, int64_t lane)) {
  return RealKernel(request, [=, p = request.params<LaneParams>()](const RealArgs& args) {
    for (int64_t lane = 0; lane < p.lanes(); ++lane) body(p, args, lane);
    return absl::OkStatus();
  });
}

KernelOr PrepareArgExtreme(const KernelRequest& request) {
  return LaneKernel(request, []<typename Wide>(const LaneParams& p, Order order,
                                               const WideArgs<Wide>& args, int64_t lane) {
    args.out[0][lane] = static_cast<Wide>(FindExtreme(p, order, args.in[0], lane));
  });
}

// A NaN counts as the largest, and of equal elements the first comes first.
KernelOr PrepareTopK(const KernelRequest& request) {
  return LaneKernel(request, []<typename Wide>(const LaneParams& p, Order order,
                                               const WideArgs<Wide>& args, int64_t lane) {
    std::vector<int64_t> ranking(p.extent);
    std::iota(ranking.begin(), ranking.end(), 0);
    std::ranges::stable_sort(ranking, [&](int64_t first, int64_t second) {
      const Wide a = args.in[0][p.At(lane, p.largest ? second : first)];
      const Wide b = args.in[0][p.At(lane, p.largest ? first : second)];
      return order.Less(a, b) || (Order::IsNan(b) && !Order::IsNan(a));
    });
    for (int64_t i = 0; i < p.number; ++i) {
      args.out[0][p.At(lane, i, p.number)] = args.in[0][p.At(lane, ranking[i])];
      if (args.wants(1)) args.out[1][p.At(lane, i, p.number)] = static_cast<Wide>(ranking[i]);
    }
  });
}

KernelOr PrepareCumSum(const KernelRequest& request) {
  return LaneKernel(request, []<typename Wide>(const LaneParams& p, Order,
                                               const WideArgs<Wide>& args, int64_t lane) {
    Wide sum = 0;
    for (int64_t step = 0; step < p.extent; ++step) {
      const int64_t at = p.At(lane, p.backwards ? p.extent - 1 - step : step);
      args.out[0][at] = p.exclusive ? sum : sum + args.in[0][at];
      sum += args.in[0][at];
    }
  });
}

void Hardmax(const LaneParams& p, const RealArgs& args, int64_t lane) {
  args.out[0][p.At(lane, FindExtreme(p, Order(DType::kFloat64), args.in[0], lane))] = 1;
}

void LogSoftmax(const LaneParams& p, const RealArgs& args, int64_t lane) {
  const std::span<const double> x = args.in[0];
  const double largest = x[p.At(lane, FindExtreme(p, Order(DType::kFloat64), x, lane))];
  double sum = 0;
  for (int64_t i = 0; i < p.extent; ++i) sum += std::exp(x[p.At(lane, i)] - largest);
  for (int64_t i = 0; i < p.extent; ++i)
    args.out[0][p.At(lane, i)] = x[p.At(lane, i)] - largest - std::log(sum);
}

// A lane of zeros stays so.
void NormalizeLane(const LaneParams& p, const RealArgs& args, int64_t lane) {
  double norm = 0;
  for (int64_t i = 0; i < p.extent; ++i) {
    const double x = args.in[0][p.At(lane, i)];
    // hypot would let an infinity hide a NaN.
    norm =
        p.number == 1 || std::isnan(norm + std::abs(x)) ? norm + std::abs(x) : std::hypot(norm, x);
  }
  for (int64_t i = 0; norm != 0 && i < p.extent; ++i)
    args.out[0][p.At(lane, i)] = args.in[0][p.At(lane, i)] / norm;
}

}  // namespace

void RegisterAlongAxisRef(Registry& registry) {
  registry.AddReference("ArgMax", PrepareArgExtreme);
  registry.AddReference("ArgMin", PrepareArgExtreme);
  registry.AddReference("TopK", PrepareTopK);
  registry.AddReference("CumSum", PrepareCumSum);
  registry.AddReference(
      "Hardmax", [](const KernelRequest& request) { return RealLaneKernel(request, Hardmax); });
  registry.AddReference("LogSoftmax", [](const KernelRequest& request) {
    return RealLaneKernel(request, LogSoftmax);
  });
  registry.AddReference("LpNormalization", [](const KernelRequest& request) {
    return RealLaneKernel(request, NormalizeLane);
  });
}

}  // namespace temper
