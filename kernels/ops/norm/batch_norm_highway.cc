#include <limits>

#include "kernels/backends/highway/float_kernel.h"
#include "kernels/backends/highway/target.h"
#include "kernels/ops/norm/batch_norm.h"
#include "runtime/base/status.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/norm/batch_norm_highway.cc"
#include "hwy/foreach_target.h"

#include "kernels/backends/highway/channels-inl.h"

// BatchNormalization and Softmax. oneDNN's kernels for them lose a NaN.
HWY_BEFORE_NAMESPACE();
namespace temper::HWY_NAMESPACE {
namespace {

// What each channel's distances from its mean are multiplied by.
void FindFactors(const FloatArgs& args, float epsilon, float* factors) {
  const int64_t count = std::ssize(args.in[1]);
  for (int64_t c = 0; c < count; c += kLanes) {
    const Floats deviation = hn::Sqrt(LoadUpTo(&args.in[4][c], count - c) + All(epsilon));
    StoreUpTo(LoadUpTo(&args.in[1][c], count - c) / deviation, factors + c, count - c);
  }
}

void NormalizeLines(const ChannelShape& shape, const FloatArgs& args, const float* factors,
                    bool relu, int64_t begin, int64_t end) {
  const float *const x = args.in[0].data(), *const bias = args.in[2].data();
  const float* const mean = args.in[3].data();
  MapByChannel(shape, begin, end, args.out[0].data(), [=](auto elements, auto channels) HWY_ATTR {
    const Floats y = hn::MulAdd(elements(x) - channels(mean), channels(factors), channels(bias));
    return relu ? Relu(y) : y;
  });
}

// Softmax along `extent` elements that lie `step` apart. With a step of 1 the vectors run along
// them. Otherwise each lane holds a softmax of its own, of which there are `neighbours`.
template <bool kAlongVectors>
HWY_INLINE void Softmax(const float* x, float* y, int64_t extent, int64_t step,
                        int64_t neighbours) {
  constexpr float kNothing = -std::numeric_limits<float>::infinity();
  const int64_t end = extent * step, stride = kAlongVectors ? kLanes : step;
  const auto count = [&](int64_t i) { return kAlongVectors ? end - i : neighbours; };
  // The maximum may lose a NaN, which then still makes the sum NaN.
  Floats largest = All(kNothing);
  for (int64_t i = 0; i < end; i += stride)
    largest = hn::Max(largest, LoadUpTo(x + i, count(i), kNothing));
  if (kAlongVectors) largest = hn::MaxOfLanes(kFloats, largest);
  WideFloats sum;
  for (int64_t i = 0; i < end; i += stride) {
    const Floats weight = SoftmaxWeight(LoadUpTo(x + i, count(i), kNothing) - largest);
    sum = sum + WideFloats(weight);
    StoreUpTo(weight, y + i, count(i));
  }
  const Floats inverse =
      All(1) / (kAlongVectors ? All(static_cast<float>(sum.Total())) : sum.Narrowed());
  for (int64_t i = 0; i < end; i += stride)
    StoreUpTo(LoadUpTo(y + i, count(i)) * inverse, y + i, count(i));
}

// The softmaxes are numbered by their outer and then their inner index.
void SoftmaxRange(const SoftmaxParams& p, const float* x, float* y, int64_t begin, int64_t end) {
  while (begin < end) {
    const int64_t first = begin / p.inner * p.extent * p.inner + begin % p.inner;
    const int64_t neighbours = std::min({kLanes, end - begin, p.inner - begin % p.inner});
    p.inner == 1 ? Softmax<true>(x + first, y + first, p.extent, 1, 1)
                 : Softmax<false>(x + first, y + first, p.extent, p.inner, neighbours);
    begin += neighbours;
  }
}

}  // namespace
}  // namespace temper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace temper {
namespace {

KernelOr PrepareBatchNorm(const KernelRequest& request) {
  const auto& params = request.params<BatchNormParams>();
  if (params.training || !params.per_channel)
    return Unsupported("the statistics are not given per channel");
  if (request.type(0).empty()) return Unsupported("the input is empty");
  const Layout layout = request.inputs[0].layout;
  const ChannelShape shape =
      ChannelShape::Of(request.type(0).elements(), params.channels, params.inner, layout);
  // Relu is the only epilogue that is fused onto this operator.
  const auto normalize = [shape, epsilon = static_cast<float>(params.epsilon),
                          relu = !request.node.epilogue.empty()](const FloatArgs& args) {
    auto* const factors = reinterpret_cast<float*>(args.scratch.data());
    TEMPER_VECTOR_CODE(FindFactors)(args, epsilon, factors);
    args.pool.ParallelRanges(shape.lines(), shape.line_length() * int64_t{2 * sizeof(float)},
                             [&](int64_t begin, int64_t end) {
                               TEMPER_VECTOR_CODE(NormalizeLines)(shape, args, factors, relu, begin,
                                                                  end);
                             });
  };
  return FloatKernel(request, normalize,
                     {.layout = layout,
                      .inputs = {KernelTraits::Input::kInLayout},
                      .scratch_bytes = params.channels * sizeof(float),
                      .sharing = KernelTraits::Sharing::kInPlace});
}

KernelOr PrepareSoftmax(const KernelRequest& request) {
  return FloatKernel(request, [p = request.params<SoftmaxParams>()](const FloatArgs& args) {
    args.pool.ParallelRanges(
        p.outer * p.inner, p.extent * int64_t{4 * sizeof(float)}, [&](int64_t begin, int64_t end) {
          TEMPER_VECTOR_CODE(SoftmaxRange)(p, args.in[0].data(), args.out[0].data(), begin, end);
        });
  });
}

}  // namespace

void RegisterBatchNormHighway(Registry& registry) {
  AddHighwayKernel(registry, "BatchNormalization", PrepareBatchNorm);
  AddHighwayKernel(registry, "Softmax", PrepareSoftmax);
}

}  // namespace temper
#endif
