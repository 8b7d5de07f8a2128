#include "kernels/backends/gpu/copy_body.h"
#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/data_movement/gather_scatter.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// A GPU kernel cannot report a bad index, so the indices are checked here.
KernelOr PrepareGpuGather(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuData(request));
  if (request.constant(1) == nullptr) return Unsupported("the indices are not constant");
  const TensorType& x = request.type(0);
  const int axis = request.params<GatherParams>().axis;
  for (const int64_t index : ToInt64s(*request.constant(1))) {
    if (index < -x.dim(axis) || index >= x.dim(axis))
      return Unsupported("an index is out of range");
  }
  const PickParams params{x.dim(axis), request.type(1).elements(), x.Extent(axis + 1, x.rank())};
  return SimpleKernel([params](const LaunchArgs& args) {
    return LaunchOn(args, kPickElements, params,
                    {args.outputs[0].elements(),
                     {ArrayOf(args.inputs[0]), ArrayOf(args.inputs[1])},
                     {ArrayOf(args.outputs[0])}});
  });
}

}  // namespace

void RegisterGatherScatterGpu(Registry& registry) {
  AddGpuKernel(registry, "Gather", "gpu", PrepareGpuGather);
}

}  // namespace temper
