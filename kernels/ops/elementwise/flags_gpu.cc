#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/elementwise/flags_body.h"

namespace temper {
namespace {

KernelOr PrepareGpuFlags(const KernelRequest& request) {
  const FlagFunction function =
      request.node.op == "Not" ? FlagFunction::kNot : FlagFunction::kIsNan;
  if (function == FlagFunction::kIsNan && !kGpuFloatTypes.contains(request.type(0).dtype()))
    return Unsupported("an operand is ", Name(request.type(0).dtype()));
  ABSL_RETURN_IF_ERROR(function == FlagFunction::kNot ? RequireGpuData(request)
                                                      : RequireElements(request));
  return SimpleKernel([function](const LaunchArgs& args) {
    return LaunchOn(args, kApplyToFlags, function, OperandsOf(args));
  });
}

}  // namespace

void RegisterFlagsGpu(Registry& registry) {
  for (const char* op : {"Not", "IsNaN"}) AddGpuKernel(registry, op, "gpu", PrepareGpuFlags);
}

}  // namespace temper
