#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/reduce/arg_max_body.h"
#include "kernels/ops/reduce/arg_max_top_k.h"

namespace temper {
namespace {

KernelOr PrepareGpuArgMax(const KernelRequest& request) {
  if (!kGpuFloatTypes.contains(request.type(0).dtype()))
    return Unsupported("an operand is ", Name(request.type(0).dtype()));
  ABSL_RETURN_IF_ERROR(RequireElements(request));
  const auto& p = request.params<TopKParams>();
  const ArgMaxBodyParams params = {p.extent, Divisor(p.inner), p.largest, p.last_of_equals};
  return SimpleKernel([params, lanes = LanesFor(p, request.tuning)](const LaunchArgs& args) {
    return LaunchOn(args, kFindExtremes, params, OperandsOf(args, lanes));
  });
}

}  // namespace

void RegisterArgMaxGpu(Registry& registry) {
  for (const char* op : {"ArgMax", "ArgMin"}) AddGpuKernel(registry, op, "gpu", PrepareGpuArgMax);
}

}  // namespace temper
