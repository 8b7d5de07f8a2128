#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/softmax/softmax.h"
#include "kernels/ops/softmax/softmax_body.h"

// cuDNN is not used, since it promises neither what it makes of NaN and infinity, nor how it rounds
// a long row.
namespace temper {
namespace {

KernelOr PrepareGpuSoftmax(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& softmax = request.params<SoftmaxParams>();
  const SoftmaxBodyParams params = {softmax.extent, Divisor(softmax.inner),
                                    request.node.op == "LogSoftmax"};
  const int lanes = LanesFor(softmax, request.tuning);
  return SimpleKernel([params, lanes, rows = softmax.rows()](const LaunchArgs& args) {
    return LaunchOn(args, kSoftmaxRows, params,
                    {rows, {ArrayOf(args.inputs[0])}, {ArrayOf(args.outputs[0])}, lanes});
  });
}

}  // namespace

void RegisterSoftmaxGpu(Registry& registry) {
  for (const char* op : {"Softmax", "LogSoftmax"})
    AddGpuKernel(registry, op, "gpu", PrepareGpuSoftmax);
}

}  // namespace temper
