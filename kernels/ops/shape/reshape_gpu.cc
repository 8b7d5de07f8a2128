#include "kernels/backends/gpu/stages.h"

namespace temper {
namespace {

KernelOr PrepareView(const KernelRequest& request) {
  if (!request.inputs[0].on_gpu) return Unsupported("the input is on the host");
  const Dims flat = {request.output().elements()};
  return SimpleKernel(
      [copy = CopyStage(flat, Region::Dense(flat), Region::Dense(flat))](const LaunchArgs& args) {
        return copy.Launch(args, ArrayOf(args.inputs[0]), ArrayOf(args.outputs[0]));
      },
      ReadsFirstInput(request, KernelTraits::Sharing::kView));
}

}  // namespace

void RegisterReshapeGpu(Registry& registry) {
  for (const char* op : {"Reshape", "Flatten", "Squeeze", "Unsqueeze"})
    AddGpuKernel(registry, op, "gpu", PrepareView);
}

}  // namespace temper
