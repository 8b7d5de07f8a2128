#include <cmath>
#include <limits>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/pool/pool.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

struct Planes {
  explicit Planes(const KernelRequest& request)
      : count(request.output().Extent(0, 2)),
        input(request.type(0).Extent(2, request.type(0).rank())),
        output(request.output().Extent(2, request.output().rank())) {}

  int64_t count;
  int64_t input;  // These two are the elements in one channel.
  int64_t output;
};

int64_t ToColumnMajor(int64_t offset, const Window& window) {
  int64_t transposed = 0;
  for (size_t axis = window.size(); axis-- > 0;) {
    transposed = transposed * window[axis].input + offset % window[axis].input;
    offset /= window[axis].input;
  }
  return transposed;
}

// Returns the offset of the window's first NaN, or else of its first maximum, or -1 if it holds
// only padding.
int64_t FindWideMaximum(std::span<const double> plane, std::span<const Tap> taps) {
  int64_t best = -1;
  for (const Tap& tap : taps) {
    if (std::isnan(plane[tap.input])) return tap.input;
    if (best < 0 || plane[tap.input] > plane[best]) best = tap.input;
  }
  return best;
}

KernelOr PrepareMaxPool(const KernelRequest& request) {
  return RealKernel(request, [p = request.params<PoolParams>(), planes = Planes(request),
                              indices = request.node.output(1) != kNoValue](const RealArgs& args) {
    ForEachWindow(p.window, [&](const WindowView& view) {
      for (int64_t plane = 0; plane < planes.count; ++plane) {
        const std::span<const double> x = args.in[0].subspan(plane * planes.input, planes.input);
        const int64_t best = FindWideMaximum(x, view.taps);
        const int64_t position = plane * planes.output + view.output;
        args.out[0][position] = best < 0 ? -std::numeric_limits<double>::infinity() : x[best];
        if (!indices) continue;
        args.out[1][position] =
            best < 0 ? -1
                     : static_cast<double>(plane * planes.input +
                                           (p.column_major ? ToColumnMajor(best, p.window) : best));
      }
    });
    return absl::OkStatus();
  });
}

KernelOr PrepareAveragePool(const KernelRequest& request) {
  return RealKernel(
      request, [p = request.params<PoolParams>(), planes = Planes(request)](const RealArgs& args) {
        ForEachWindow(p.window, [&](const WindowView& view) {
          const auto divisor =
              static_cast<double>(p.count_padding ? view.padded_size : std::ssize(view.taps));
          for (int64_t plane = 0; plane < planes.count; ++plane) {
            double sum = 0;
            for (const Tap& tap : view.taps) sum += args.in[0][plane * planes.input + tap.input];
            args.out[0][plane * planes.output + view.output] = sum / divisor;
          }
        });
        return absl::OkStatus();
      });
}

KernelOr PrepareLpPool(const KernelRequest& request) {
  return RealKernel(
      request, [p = request.params<PoolParams>(), planes = Planes(request)](const RealArgs& args) {
        const auto power = static_cast<double>(p.power);
        ForEachWindow(p.window, [&](const WindowView& view) {
          for (int64_t plane = 0; plane < planes.count; ++plane) {
            double sum = 0;
            for (const Tap& tap : view.taps)
              sum += std::pow(std::abs(args.in[0][plane * planes.input + tap.input]), power);
            args.out[0][plane * planes.output + view.output] = std::pow(sum, 1 / power);
          }
        });
        return absl::OkStatus();
      });
}

KernelOr PrepareBackward(const KernelRequest& request) {
  const TensorType& y = request.type(1);
  return RealKernel(request, [p = request.params<PoolParams>(), planes = Planes(request),
                              windows = y.Extent(2, y.rank()),
                              is_max =
                                  request.node.op == kMaxPoolBackwardOp](const RealArgs& args) {
    ForEachWindow(p.window, [&](const WindowView& view) {
      const auto divisor =
          static_cast<double>(p.count_padding ? view.padded_size : std::ssize(view.taps));
      for (int64_t plane = 0; plane < planes.count && !view.taps.empty(); ++plane) {
        const double dy = args.in[2][plane * windows + view.output];
        const std::span<double> dx = args.out[0].subspan(plane * planes.input, planes.input);
        if (is_max) {
          dx[FindWideMaximum(args.in[0].subspan(plane * planes.input, planes.input), view.taps)] +=
              dy;
        } else {
          for (const Tap& tap : view.taps) dx[tap.input] += dy / divisor;
        }
      }
    });
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterPoolRef(Registry& registry) {
  for (const std::string_view op : {kMaxPoolBackwardOp, kAveragePoolBackwardOp})
    registry.AddReference(op, PrepareBackward);
  registry.AddReference("MaxPool", PrepareMaxPool);
  registry.AddReference("AveragePool", PrepareAveragePool);
  registry.AddReference("GlobalAveragePool", PrepareAveragePool);
  registry.AddReference("GlobalMaxPool", PrepareMaxPool);
  for (const char* op : {"LpPool", "GlobalLpPool"}) registry.AddReference(op, PrepareLpPool);
}

}  // namespace temper
