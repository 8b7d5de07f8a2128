#include "kernels/backends/gpu/stages.h"

namespace temper {
namespace {

KernelOr PrepareGpuCast(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  return SimpleKernel(
      [](const LaunchArgs& args) {
        return ConvertFloats(args, ArrayOf(args.inputs[0]), ArrayOf(args.outputs[0]));
      },
      ReadsFirstInput(request));
}

}  // namespace

void RegisterCastGpu(Registry& registry) {
  for (const char* op : {"Cast", "CastLike"}) AddGpuKernel(registry, op, "gpu", PrepareGpuCast);
}

}  // namespace temper
