#include <cmath>

#include "kernels/common/mean.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/norm/batch_moments.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

KernelOr PrepareMoments(const KernelRequest& request) {
  return RealKernel(request, [p = request.params<BatchMomentsParams>()](const RealArgs& args) {
    const auto count = static_cast<double>(p.count());
    for (int64_t c = 0; c < p.channels; ++c) {
      const double mean = args.out[0][c] =
          MeanOf(p.count(), [&](int64_t i) { return args.in[0][p.At(c, i)]; });
      double squares = 0;
      for (int64_t i = 0; i < p.count(); ++i)
        squares += (args.in[0][p.At(c, i)] - mean) * (args.in[0][p.At(c, i)] - mean);
      args.out[1][c] = squares / count;
    }
    return absl::OkStatus();
  });
}

KernelOr PrepareBackward(const KernelRequest& request) {
  return RealKernel(request, [p = request.params<BatchMomentsParams>()](const RealArgs& args) {
    const std::span<const double> dy = args.in[1];
    for (int64_t c = 0; c < p.channels; ++c) {
      const double inverse = 1 / std::sqrt(args.in[4][c] + p.epsilon);
      const auto normalized = [&](int64_t i) {
        return (args.in[0][p.At(c, i)] - args.in[3][c]) * inverse;
      };
      double& scale_gradient = args.out[1][c];
      double& bias_gradient = args.out[2][c];
      for (int64_t i = 0; i < p.count(); ++i) {
        scale_gradient += dy[p.At(c, i)] * normalized(i);
        bias_gradient += dy[p.At(c, i)];
      }
      for (int64_t i = 0; i < p.count(); ++i)
        args.out[0][p.At(c, i)] =
            args.in[2][c] * inverse *
            (dy[p.At(c, i)] -
             (bias_gradient + normalized(i) * scale_gradient) / static_cast<double>(p.count()));
    }
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterBatchMomentsRef(Registry& registry) {
  registry.AddReference(kChannelMomentsOp, PrepareMoments);
  registry.AddReference(kBatchNormBackwardOp, PrepareBackward);
}

}  // namespace temper
