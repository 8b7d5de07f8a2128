#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/conv/conv.h"
#include "kernels/ops/conv/conv_backward_body.h"

// The gradient of a convolution's weights, for the nodes that cuDNN declines: very long sums,
// uneven padding, and shapes without an algorithm.
namespace temper {
namespace {

KernelOr PrepareGpuBackward(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& conv = request.params<ConvParams>();
  const auto [depth, height, width] = AsVolume(conv.window);
  const ConvBackwardBodyParams params{.depth = depth,
                                      .height = height,
                                      .width = width,
                                      .batch = conv.batch,
                                      .groups = conv.groups,
                                      .inputs_per_group = conv.inputs_per_group,
                                      .outputs_per_group = conv.outputs_per_group};
  return SimpleKernel([params](const LaunchArgs& args) {
    return LaunchOn(args, kConvBackwardElements, params, OperandsOf(args));
  });
}

}  // namespace

void RegisterConvBackwardGpu(Registry& registry) {
  AddGpuKernel(registry, kConvBackwardOp, "gpu", PrepareGpuBackward);
}

}  // namespace temper
