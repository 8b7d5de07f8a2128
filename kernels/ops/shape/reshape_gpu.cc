#include "kernels/backends/gpu/stages.h"

namespace temper {
namespace {

KernelOr PrepareView(const KernelRequest& request) {
  // A float may come from a caller on the GPU, even if the plan expects it on the host.
  if (!request.inputs[0].on_gpu) ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const Dims flat = {request.output().elements()};
  return CopyingKernel(CopyStage(flat, Region::Dense(flat), Region::Dense(flat)),
                       ReadsFirstInput(request, KernelTraits::Sharing::kView));
}

}  // namespace

void RegisterReshapeGpu(Registry& registry) {
  for (const char* op : {"Reshape", "Flatten", "Squeeze", "Unsqueeze"})
    AddGpuKernel(registry, op, "gpu", PrepareView);
}

}  // namespace temper
