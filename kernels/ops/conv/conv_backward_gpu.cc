#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/conv/conv.h"
#include "kernels/ops/conv/conv_backward_body.h"

// The gradient of a convolution's weights, for the nodes that cuDNN declines: very long sums,
// uneven padding, and shapes without an engine.
namespace temper {
namespace {

KernelOr PrepareGpuBackward(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& conv = request.params<ConvParams>();
  const auto [depth, height, width] = AsVolume(conv.window);
  const ConvBackwardBodyParams params{.depth = depth,
                                      .height = height,
                                      .width = width,
                                      .depths = Divisor(depth.output),
                                      .heights = Divisor(height.output),
                                      .widths = Divisor(width.output),
                                      .batch = conv.batch,
                                      .groups = conv.groups,
                                      .inputs_per_group = conv.inputs_per_group,
                                      .outputs_per_group = conv.outputs_per_group};
  const int lanes = LanesFor(request.type(1).elements() / request.type(1).dim(1), request.tuning);
  return SimpleKernel([params, lanes](const LaunchArgs& args) {
    return LaunchOn(args, kConvBackwardElements, params, OperandsOf(args, lanes));
  });
}

}  // namespace

void RegisterConvBackwardGpu(Registry& registry) {
  AddGpuKernel(registry, kConvBackwardOp, "gpu", PrepareGpuBackward);
}

}  // namespace temper
