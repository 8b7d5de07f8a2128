#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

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

KernelOr PrepareLrn(const KernelRequest& request) {
  return RealKernel(request, [p = request.params<LrnParams>()](const RealArgs& args) {
    const std::span<const double> x = args.in[0];
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const int64_t channel = i / p.inner % p.channels;
      const int64_t last = std::min(channel + p.size / 2, p.channels - 1);
      double squares = 0;
      for (int64_t c = std::max<int64_t>(channel - (p.size - 1) / 2, 0); c <= last; ++c) {
        const double neighbour = x[i + (c - channel) * p.inner];
        squares += neighbour * neighbour;
      }
      args.out[0][i] =
          x[i] / std::pow(p.bias + p.alpha / static_cast<double>(p.size) * squares, p.beta);
    }
    return absl::OkStatus();
  });
}

KernelOr PrepareSoftmax(const KernelRequest& request) {
  return RealKernel(request, [p = request.params<SoftmaxParams>()](const RealArgs& args) {
    for (int64_t row = 0; row < p.outer * p.inner; ++row) {
      const int64_t begin = row / p.inner * p.extent * p.inner + row % p.inner;
      const int64_t end = begin + p.extent * p.inner;
      double largest = -std::numeric_limits<double>::infinity();
      for (int64_t i = begin; i < end; i += p.inner) largest = std::max(largest, args.in[0][i]);
      double sum = 0;
      for (int64_t i = begin; i < end; i += p.inner)
        sum += args.out[0][i] = std::exp(args.in[0][i] - largest);
      for (int64_t i = begin; i < end; i += p.inner) args.out[0][i] /= sum;
    }
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterBatchNormRef(Registry& registry) {
  registry.AddReference("BatchNormalization", PrepareBatchNorm);
  registry.AddReference("LRN", PrepareLrn);
  registry.AddReference("Softmax", PrepareSoftmax);
}

}  // namespace temper
