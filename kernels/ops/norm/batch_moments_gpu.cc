#include <algorithm>

#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/norm/batch_moments.h"
#include "kernels/ops/norm/batch_moments_body.h"

namespace temper {
namespace {

KernelOr PrepareGpuMoments(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& p = request.params<BatchMomentsParams>();
  return SimpleKernel(
      [params = ChannelMomentsBodyParams{p.count(), p.inner}](const LaunchArgs& args) {
        return LaunchOn(args, kChannelMomentsElements, params, OperandsOf(args));
      });
}

// cuDNN is not used, since it would compute the moments again, in fp32 and by an undocumented
// method.
KernelOr PrepareGpuBackward(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  if (request.type(2).dtype() == DType::kFloat64) return Unsupported("the scale is float64");
  const auto& p = request.params<BatchMomentsParams>();
  const int64_t terms = request.tuning.longest_sum;
  const int64_t pieces = (p.count() - 1) / terms + 1;
  const BatchNormBackwardBodyParams params{p.channels, p.count(), p.inner,
                                           pieces,     terms,     p.epsilon};
  KernelTraits traits;
  const ScratchArray of_pieces(DType::kUint8, p.channels * pieces * sizeof(GradientSums), traits);
  const ScratchArray of_channels(DType::kUint8, p.channels * sizeof(ChannelGradient), traits);
  return SimpleKernel(
      [=](const LaunchArgs& args) -> absl::Status {
        ElementOperands summing{.count = params.channels * pieces, .out = {of_pieces.In(args)}};
        std::ranges::transform(args.inputs, summing.in, ArrayOf);
        const auto& [x, dy, scale, mean, variance] = summing.in;
        const GpuArray channels = of_channels.In(args);
        ABSL_RETURN_IF_ERROR(LaunchOn(args, kSumGradientPieces, params, summing));
        ABSL_RETURN_IF_ERROR(
            LaunchOn(args, kMergeGradientPieces, params,
                     {params.channels, {of_pieces.In(args), scale, mean, variance}, {channels}}));
        ABSL_RETURN_IF_ERROR(LaunchOn(
            args, kStoreVectorGradients, params,
            {params.channels, {channels}, {ArrayOf(args.outputs[1]), ArrayOf(args.outputs[2])}}));
        return LaunchOn(
            args, kBatchNormBackwardElements, params,
            {args.outputs[0].elements(), {x, dy, channels}, {ArrayOf(args.outputs[0])}});
      },
      traits);
}

}  // namespace

void RegisterBatchMomentsGpu(Registry& registry) {
  AddGpuKernel(registry, kChannelMomentsOp, "gpu", PrepareGpuMoments);
  AddGpuKernel(registry, kBatchNormBackwardOp, "gpu", PrepareGpuBackward);
}

}  // namespace temper
