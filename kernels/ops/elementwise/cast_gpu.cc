#include "kernels/backends/gpu/stages.h"
#include "kernels/ops/elementwise/flags_body.h"

namespace temper {
namespace {

KernelOr PrepareGpuCast(const KernelRequest& request) {
  KernelTraits traits = ReadsFirstInput(request);
  KeepLayout(request, traits);
  if (request.type(0).dtype() == DType::kBool && request.inputs[0].on_gpu &&
      kGpuFloatTypes.contains(request.output().dtype())) {
    return SimpleKernel(
        [](const LaunchArgs& args) {
          return LaunchOn(args, kApplyToFlags, FlagFunction::kToFloat, OperandsOf(args));
        },
        traits);
  }
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  return SimpleKernel(
      [](const LaunchArgs& args) {
        return ConvertFloats(args, ArrayOf(args.inputs[0]), ArrayOf(args.outputs[0]));
      },
      traits);
}

}  // namespace

void RegisterCastGpu(Registry& registry) {
  for (const char* op : {"Cast", "CastLike"}) AddGpuKernel(registry, op, "gpu", PrepareGpuCast);
}

}  // namespace temper
