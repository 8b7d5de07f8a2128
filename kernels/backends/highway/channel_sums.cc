#include "kernels/backends/highway/channel_sums.h"

#include "kernels/backends/highway/target.h"
#include "kernels/common/block_sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/backends/highway/channel_sums.cc"
#include "hwy/foreach_target.h"

#include "kernels/backends/highway/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace temper::HWY_NAMESPACE {
namespace {

using Term = ChannelSums::Term;

// Loads one vector of channels at one position.
HWY_INLINE WideFloats AcrossChannels(Term term, int64_t place, int64_t channel, int64_t count) {
  const WideFloats x(LoadUpTo(term.elements + place + channel, count));
  return term.origins == nullptr ? x : x - WideFloats(LoadUpTo(term.origins + channel, count));
}

// Loads one vector of a single channel's elements. The lanes beyond `count` are 0.
HWY_INLINE WideFloats AlongChannel(Term term, int64_t offset, int64_t channel, int64_t count) {
  const float origin = term.origins == nullptr ? 0 : term.origins[channel];
  return WideFloats(LoadUpTo(term.elements + offset, count)) -
         WideFloats(hn::IfThenElseZero(hn::FirstN(kFloats, std::min(count, kLanes)), All(origin)));
}

// Adds one outer index to `sums` and `products`, which are padded to whole vectors.
void AddRow(const ChannelShape& shape, int64_t row, Term first, Term second, double* sums,
            double* products) {
  const auto [outer, channels, inner] = shape;
  if (inner == 1) {
    for (int64_t c = 0; c < channels; c += kLanes) {
      const WideFloats a = AcrossChannels(first, row * channels, c, channels - c);
      const WideFloats b = AcrossChannels(second, row * channels, c, channels - c);
      (WideFloats::Load(sums + c) + a).Store(sums + c);
      (WideFloats::Load(products + c) + a * b).Store(products + c);
    }
    return;
  }
  for (int64_t c = 0; c < channels; ++c) {
    WideFloats sum, product;
    for (int64_t i = 0; i < inner; i += kLanes) {
      const int64_t offset = (row * channels + c) * inner + i;
      const WideFloats a = AlongChannel(first, offset, c, inner - i);
      sum = sum + a;
      product = product + a * AlongChannel(second, offset, c, inner - i);
    }
    sums[c] += sum.Total();
    products[c] += product.Total();
  }
}

}  // namespace
}  // namespace temper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace temper {
namespace {

// Pads to whole vectors of any target, which also gives each thread's totals cache lines of their
// own.
int64_t Padded(int64_t channels) { return PaddedTo(channels, kWidestVector); }

}  // namespace

ChannelSums::ChannelSums(ChannelShape shape, const KernelRequest& request, KernelTraits& traits)
    : shape_(shape),
      parts_(static_cast<int>(std::clamp<int64_t>(
          std::min(shape.outer,
                   shape.lines() * shape.line_length() / request.tuning.channel_sum_elements),
          1, request.pool.threads()))) {
  traits.scratch_bytes = 2 * parts_ * Padded(shape.channels) * sizeof(double);
}

void ChannelSums::Run(Term first, Term second, std::span<std::byte> scratch, ThreadPool& pool,
                      absl::FunctionRef<void(int64_t, Totals)> store) const {
  const int64_t stride = Padded(shape_.channels);
  auto* const totals = reinterpret_cast<double*>(scratch.data());
  std::fill_n(totals, 2 * parts_ * stride, 0);
  const auto add_row = TEMPER_VECTOR_CODE(AddRow);
  pool.ParallelFor(parts_, [&](int part) {
    double* const sums = totals + 2 * part * stride;
    const int64_t end = shape_.outer * (part + 1) / parts_;
    for (int64_t row = shape_.outer * part / parts_; row < end; ++row)
      add_row(shape_, row, first, second, sums, sums + stride);
  });
  for (int64_t c = 0; c < shape_.channels; ++c) {
    Totals channel{};
    for (int part = 0; part < parts_; ++part) {
      channel.sum += totals[2 * part * stride + c];
      channel.products += totals[(2 * part + 1) * stride + c];
    }
    store(c, channel);
  }
}

}  // namespace temper
#endif
