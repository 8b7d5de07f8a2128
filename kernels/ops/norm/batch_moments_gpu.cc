#include <algorithm>

#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/norm/batch_moments.h"
#include "kernels/ops/norm/batch_moments_body.h"

namespace temper {
namespace {

ChannelBodyParams ChannelParamsOf(const KernelRequest& request) {
  const auto& p = request.params<BatchMomentsParams>();
  return {DivideTerms(p.channels, p.count(), p.inner > 1 || p.channels == 1, request.tuning),
          Divisor(p.inner), p.epsilon};
}

KernelOr PrepareGpuMoments(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const ChannelBodyParams params = ChannelParamsOf(request);
  KernelTraits traits;
  const ScratchArray of_pieces(DType::kFloat64, 2 * params.pieces.count(), traits);
  return SimpleKernel(
      [=](const LaunchArgs& args) -> absl::Status {
        const GpuArray x = ArrayOf(args.inputs[0]), sums = of_pieces.In(args);
        ABSL_RETURN_IF_ERROR(LaunchOn(args, kSumMomentPieces, params,
                                      {params.pieces.count(), {x}, {sums}, params.pieces.lanes}));
        return LaunchOn(args, kMergeMomentPieces, params,
                        {params.pieces.outputs.value(),
                         {sums, x},
                         {ArrayOf(args.outputs[0]), ArrayOf(args.outputs[1])},
                         params.pieces.merging_lanes});
      },
      traits);
}

// cuDNN is not used, since it would compute the moments again, in fp32 and by an undocumented
// method.
KernelOr PrepareGpuBackward(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  if (request.type(2).dtype() == DType::kFloat64) return Unsupported("the scale is float64");
  const ChannelBodyParams params = ChannelParamsOf(request);
  const int64_t channels = params.pieces.outputs.value();
  KernelTraits traits;
  const ScratchArray of_pieces(DType::kFloat64, 2 * params.pieces.count(), traits);
  const ScratchArray of_channels(
      DType::kFloat64, channels * int64_t{sizeof(ChannelGradient) / sizeof(double)}, traits);
  return SimpleKernel(
      [=](const LaunchArgs& args) -> absl::Status {
        const GpuArray sums = of_pieces.In(args), merged = of_channels.In(args);
        ElementOperands summing{
            .count = params.pieces.count(), .out = {sums}, .lanes = params.pieces.lanes};
        std::ranges::transform(args.inputs, summing.in, ArrayOf);
        const auto& [x, dy, scale, mean, variance, unused] = summing.in;
        ABSL_RETURN_IF_ERROR(LaunchOn(args, kSumGradientPieces, params, summing));
        ABSL_RETURN_IF_ERROR(LaunchOn(args, kMergeGradientPieces, params,
                                      {channels,
                                       {sums, scale, mean, variance},
                                       {merged, ArrayOf(args.outputs[1]), ArrayOf(args.outputs[2])},
                                       params.pieces.merging_lanes}));
        return LaunchOn(args, kBatchNormBackwardElements, params,
                        {x.elements(), {x, dy, merged}, {ArrayOf(args.outputs[0])}});
      },
      traits);
}

}  // namespace

void RegisterBatchMomentsGpu(Registry& registry) {
  AddGpuKernel(registry, kChannelMomentsOp, "gpu", PrepareGpuMoments);
  AddGpuKernel(registry, kBatchNormBackwardOp, "gpu", PrepareGpuBackward);
}

}  // namespace temper
