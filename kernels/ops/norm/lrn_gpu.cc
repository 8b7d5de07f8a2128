#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/norm/lrn_body.h"

// cuDNN is not used, since it does not promise what it makes of NaN and infinity.
namespace temper {
namespace {

KernelOr PrepareGpuLrn(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  return SimpleKernel([params = request.params<LrnParams>()](const LaunchArgs& args) {
    return LaunchOn(args, kLrnElements, params, OperandsOf(args));
  });
}

}  // namespace

void RegisterLrnGpu(Registry& registry) { AddGpuKernel(registry, "LRN", "gpu", PrepareGpuLrn); }

}  // namespace temper
