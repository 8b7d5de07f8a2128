#include <cmath>

#include "kernels/backends/highway/float_kernel.h"
#include "kernels/backends/highway/target.h"
#include "kernels/ops/norm/batch_moments.h"
#include "runtime/base/status.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/norm/batch_moments_highway.cc"
#include "hwy/foreach_target.h"

#include "kernels/backends/highway/channels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace temper::HWY_NAMESPACE {
namespace {

// dx = factor * (dy - shift - (x - mean) * slope). `terms` holds the factors, shifts and slopes.
void InputGradientLines(const ChannelShape& shape, const FloatArgs& args, const float* terms,
                        int64_t begin, int64_t end) {
  const float *const x = args.in[0].data(), *const dy = args.in[1].data();
  const float* const mean = args.in[3].data();
  const float *const shift = terms + shape.channels, *const slope = shift + shape.channels;
  MapByChannel(shape, begin, end, args.out[0].data(), [=](auto elements, auto channels) HWY_ATTR {
    return channels(terms) * hn::NegMulAdd(elements(x) - channels(mean), channels(slope),
                                           elements(dy) - channels(shift));
  });
}

}  // namespace
}  // namespace temper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace temper {
namespace {

absl::StatusOr<ChannelShape> ShapeOf(const KernelRequest& request) {
  if (request.type(0).empty()) return Unsupported("the input is empty");
  const auto& p = request.params<BatchMomentsParams>();
  return ChannelShape::Of(request.type(0).elements(), p.channels, p.inner,
                          request.inputs[0].layout);
}

KernelOr PrepareMoments(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const ChannelShape shape, ShapeOf(request));
  KernelTraits traits{request.inputs[0].layout, {KernelTraits::Input::kInLayout}};
  const ChannelSums sums(shape, request, traits);
  const auto count = static_cast<double>(shape.outer * shape.inner);
  const auto find_moments = [=](const FloatArgs& args) {
    // The sums are of the distances from a channel's first element, so that a large mean causes no
    // cancellation.
    const std::span<float> mean = args.out[0];
    for (int64_t c = 0; c < shape.channels; ++c) {
      const float first = args.in[0][c * shape.inner];
      mean[c] = std::isfinite(first) ? first : 0;
    }
    const ChannelSums::Term distances = {args.in[0].data(), mean.data()};
    sums.Run(distances, distances, args.scratch, args.pool,
             [&](int64_t c, ChannelSums::Totals totals) {
               const double offset = totals.sum / count;
               mean[c] = static_cast<float>(mean[c] + offset);
               args.out[1][c] =
                   static_cast<float>(std::max(totals.products / count - offset * offset, 0.0));
             });
  };
  return FloatKernel(request, find_moments, traits);
}

KernelOr PrepareBackward(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const ChannelShape shape, ShapeOf(request));
  using enum KernelTraits::Input;
  KernelTraits traits{request.inputs[0].layout, {kInLayout, kInLayout}};
  const ChannelSums sums(shape, request, traits);
  const size_t terms_offset = traits.scratch_bytes;
  traits.scratch_bytes += 3 * shape.channels * sizeof(float);
  const auto count = static_cast<double>(shape.outer * shape.inner);
  const double epsilon = request.params<BatchMomentsParams>().epsilon;
  const auto differentiate = [=](const FloatArgs& args) {
    auto* const terms = reinterpret_cast<float*>(&args.scratch[terms_offset]);
    sums.Run({args.in[1].data()}, {args.in[0].data(), args.in[3].data()}, args.scratch, args.pool,
             [&](int64_t c, ChannelSums::Totals totals) {
               const double inverse = 1 / std::sqrt(args.in[4][c] + epsilon);
               args.out[1][c] = static_cast<float>(totals.products * inverse);
               args.out[2][c] = static_cast<float>(totals.sum);
               terms[c] = static_cast<float>(args.in[2][c] * inverse);
               terms[shape.channels + c] = static_cast<float>(totals.sum / count);
               terms[2 * shape.channels + c] =
                   static_cast<float>(totals.products * inverse * inverse / count);
             });
    args.pool.ParallelRanges(shape.lines(), shape.line_length() * int64_t{3 * sizeof(float)},
                             [&](int64_t begin, int64_t end) {
                               TEMPER_VECTOR_CODE(InputGradientLines)(shape, args, terms, begin,
                                                                      end);
                             });
  };
  return FloatKernel(request, differentiate, traits);
}

}  // namespace

void RegisterBatchMomentsHighway(Registry& registry) {
  AddHighwayKernel(registry, kChannelMomentsOp, PrepareMoments);
  AddHighwayKernel(registry, kBatchNormBackwardOp, PrepareBackward);
}

}  // namespace temper
#endif
