#include "kernels/common/simple_kernel.h"
#include "kernels/gpu/gpu_kernel.h"
#include "kernels/ops/batch_moments/batch_moments.h"
#include "kernels/ops/batch_moments/batch_moments_body.h"

namespace temper {
namespace {

KernelOr PrepareMoments(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& p = request.params<BatchMomentsParams>();
  return SimpleKernel(
      [params = ChannelMomentsBodyParams{p.count(), p.inner}](const LaunchArgs& args) {
        return LaunchOn(args, kChannelMomentsElements, params, OperandsOf(args));
      });
}

}  // namespace

void RegisterBatchMomentsGpu(Registry& registry) {
  AddGpuKernel(registry, kChannelMomentsOp, "gpu", PrepareMoments);
}

}  // namespace temper
