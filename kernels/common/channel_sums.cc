#include "kernels/common/channel_sums.h"

#include <cmath>

namespace temper {
namespace {

constexpr int64_t kElementsPerPart = 4096;

// With its two arrays of totals, a part fills whole cache lines.
int64_t Padded(int64_t channels) { return (channels + 3) / 4 * 4; }

void AddRow(const float* __restrict x, int64_t channels, int64_t inner,
            const double* __restrict origins, double* __restrict sums, double* __restrict squares) {
  const auto add = [&](int64_t channel, float element) {
    const double distance = element - origins[channel];
    sums[channel] += distance;
    squares[channel] += distance * distance;
  };
  if (inner == 1) {
    for (int64_t channel = 0; channel < channels; ++channel) add(channel, x[channel]);
    return;
  }
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t i = 0; i < inner; ++i) add(channel, x[channel * inner + i]);
  }
}

}  // namespace

ChannelSums::ChannelSums(int64_t outer, int64_t channels, int64_t inner, const ThreadPool& pool,
                         KernelTraits& traits)
    : outer_(outer),
      channels_(channels),
      inner_(inner),
      parts_(static_cast<int>(std::clamp<int64_t>(
          std::min(outer, outer * channels * inner / kElementsPerPart), 1, pool.threads()))) {
  traits.scratch_bytes = (2 * parts_ + 1) * Padded(channels) * sizeof(double);
}

void ChannelSums::Run(const LaunchArgs& args, bool centred,
                      absl::FunctionRef<void(int64_t, Totals)> store) const {
  const float* const x = args.inputs[0].data<float>().data();
  const int64_t stride = Padded(channels_);
  auto* const totals = reinterpret_cast<double*>(args.scratch.data());
  double* const origins = totals + 2 * parts_ * stride;
  std::fill(totals, origins, 0);
  for (int64_t c = 0; c < channels_; ++c)
    origins[c] = centred && std::isfinite(x[c * inner_]) ? x[c * inner_] : 0;
  args.pool.ParallelFor(parts_, [&](int part) {
    double* const sums = totals + 2 * part * stride;
    for (int64_t row = outer_ * part / parts_; row < outer_ * (part + 1) / parts_; ++row)
      AddRow(x + row * channels_ * inner_, channels_, inner_, origins, sums, sums + stride);
  });
  for (int64_t c = 0; c < channels_; ++c) {
    Totals channel{origins[c]};
    for (int part = 0; part < parts_; ++part) {
      channel.sum += totals[2 * part * stride + c];
      channel.squares += totals[(2 * part + 1) * stride + c];
    }
    store(c, channel);
  }
}

}  // namespace temper
