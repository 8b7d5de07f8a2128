#include "kernels/common/simple_kernel.h"
#include "kernels/ops/conv/conv.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

// The number of elements in one channel of each operand.
struct Planes {
  int64_t x, w, y;
};

double Dot(const double* x, const double* w, std::span<const Tap> taps) {
  double sum = 0;
  for (const Tap& tap : taps) sum += x[tap.input] * w[tap.kernel];
  return sum;
}

void Convolve(const ConvParams& p, const Planes& planes, const RealArgs& args) {
  const double* const x = args.in[0].data();
  const double* const w = args.in[1].data();
  ForEachWindow(p.window, [&](const WindowView& view) {
    for (int64_t slice = 0; slice < p.batch * p.groups; ++slice) {
      for (int64_t m = 0; m < p.outputs_per_group; ++m) {
        const int64_t filter = slice % p.groups * p.outputs_per_group + m;
        double sum = 0;
        for (int64_t c = 0; c < p.inputs_per_group; ++c) {
          sum += Dot(x + (slice * p.inputs_per_group + c) * planes.x,
                     w + (filter * p.inputs_per_group + c) * planes.w, view.taps);
        }
        args.out[0][(slice * p.outputs_per_group + m) * planes.y + view.output] = sum;
      }
    }
  });
}

// Each input element spreads over the window that Conv would have gathered.
void ConvolveTransposed(const ConvParams& p, const Planes& planes, const RealArgs& args) {
  ForEachWindow(p.window, [&](const WindowView& view) {
    for (int64_t slice = 0; slice < p.batch * p.groups; ++slice) {
      for (int64_t c = 0; c < p.inputs_per_group; ++c) {
        const int64_t filter = slice % p.groups * p.inputs_per_group + c;
        const double x = args.in[0][(slice * p.inputs_per_group + c) * planes.x + view.output];
        for (int64_t m = 0; m < p.outputs_per_group; ++m) {
          const double* const w = args.in[1].data() + (filter * p.outputs_per_group + m) * planes.w;
          double* const y = args.out[0].data() + (slice * p.outputs_per_group + m) * planes.y;
          for (const Tap& tap : view.taps) y[tap.input] += x * w[tap.kernel];
        }
      }
    }
  });
}

KernelOr PrepareConv(const KernelRequest& request) {
  const int rank = request.output().rank();
  const Planes planes{request.type(0).Extent(2, rank), request.type(1).Extent(2, rank),
                      request.output().Extent(2, rank)};
  return RealKernel(request, [p = request.params<ConvParams>(), planes,
                              has_bias = request.has_input(2)](const RealArgs& args) {
    if (!args.in[0].empty()) (p.transposed ? ConvolveTransposed : Convolve)(p, planes, args);
    if (has_bias) {
      for (size_t i = 0; i < args.out[0].size(); ++i)
        args.out[0][i] += args.in[2][i / planes.y % args.in[2].size()];
    }
    return absl::OkStatus();
  });
}

KernelOr PrepareBackward(const KernelRequest& request) {
  const int rank = request.output().rank();
  const Planes planes{request.type(0).Extent(2, rank), request.output().Extent(2, rank),
                      request.type(1).Extent(2, rank)};
  return RealKernel(request, [p = request.params<ConvParams>(), planes](const RealArgs& args) {
    ForEachWindow(p.window, [&](const WindowView& view) {
      for (int64_t row = 0; row < p.batch * p.groups * p.outputs_per_group; ++row) {
        const double dy = args.in[1][row * planes.y + view.output];
        const int64_t slice = row / p.outputs_per_group,
                      filter = row % (p.groups * p.outputs_per_group);
        for (int64_t c = 0; c < p.inputs_per_group; ++c) {
          const double* const x = args.in[0].data() + (slice * p.inputs_per_group + c) * planes.x;
          double* const dw = args.out[0].data() + (filter * p.inputs_per_group + c) * planes.w;
          for (const Tap& tap : view.taps) dw[tap.kernel] += dy * x[tap.input];
        }
      }
    });
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterConvRef(Registry& registry) {
  registry.AddReference(kConvBackwardOp, PrepareBackward);
  registry.AddReference("Conv", PrepareConv);
  registry.AddReference("ConvTranspose", PrepareConv);
}

}  // namespace temper
