
#include "kernels/backends/highway/float_kernel.h"
#include "kernels/backends/highway/target.h"
#include "kernels/ops/norm/batch_norm.h"
#include "runtime/base/status.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/norm/batch_norm_highway.cc"
#include "hwy/foreach_target.h"

#include "kernels/backends/highway/channels-inl.h"

// BatchNormalization with given statistics. oneDNN is not used, since its kernel loses a NaN.
HWY_BEFORE_NAMESPACE();
namespace temper::HWY_NAMESPACE {
namespace {

// Computes scale / sqrt(variance + epsilon) for each channel.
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

}  // namespace
}  // namespace temper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace temper {
namespace {

KernelOr PrepareBatchNorm(const KernelRequest& request) {
  const auto& params = request.params<BatchNormParams>();
  if (params.training || !params.per_channel)
    return Unsupported("the node is in training mode, or has spatial = 0");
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

}  // namespace

void RegisterBatchNormHighway(Registry& registry) {
  AddHighwayKernel(registry, "BatchNormalization", PrepareBatchNorm);
}

}  // namespace temper
#endif
