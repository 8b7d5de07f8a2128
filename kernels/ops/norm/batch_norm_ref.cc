#include <array>
#include <cmath>

#include "kernels/common/mean.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/norm/batch_norm.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

void NormalizeChannel(const BatchNormParams& p, int64_t channel, const RealArgs& args) {
  const std::span<const double> x = args.in[0];
  const int64_t count = std::ssize(x) / p.channels;
  const auto at = [&](int64_t i) {
    return (i / p.inner * p.channels + channel) * p.inner + i % p.inner;
  };
  double mean = args.in[3][channel];
  double variance = args.in[4][channel];
  if (p.training) {
    const double batch_mean = MeanOf(count, [&](int64_t i) { return x[at(i)]; });
    double squares = 0;
    for (int64_t i = 0; i < count; ++i)
      squares += (x[at(i)] - batch_mean) * (x[at(i)] - batch_mean);
    const double batch_variance = squares / static_cast<double>(count);
    const std::array statistics = {mean * p.momentum + batch_mean * (1 - p.momentum),
                                   variance * p.momentum + batch_variance * (1 - p.momentum),
                                   batch_mean, batch_variance};
    for (size_t output = 1; output < args.out.size(); ++output) {
      if (!args.out[output].empty()) args.out[output][channel] = statistics[output - 1];
    }
    mean = batch_mean;
    variance = batch_variance;
  }
  const double deviation = std::sqrt(variance + p.epsilon);
  for (int64_t i = 0; i < count; ++i)
    args.out[0][at(i)] = (x[at(i)] - mean) / deviation * args.in[1][channel] + args.in[2][channel];
}

KernelOr PrepareBatchNorm(const KernelRequest& request) {
  return RealKernel(request, [p = request.params<BatchNormParams>()](const RealArgs& args) {
    for (int64_t channel = 0; channel < p.channels; ++channel) NormalizeChannel(p, channel, args);
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterBatchNormRef(Registry& registry) {
  registry.AddReference("BatchNormalization", PrepareBatchNorm);
}

}  // namespace temper
