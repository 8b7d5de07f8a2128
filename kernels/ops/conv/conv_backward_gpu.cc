#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/conv/conv.h"
#include "kernels/ops/conv/conv_backward_body.h"

// For what cuDNN declines: very long sums, uneven padding, and shapes without an algorithm.
namespace temper {
namespace {

KernelOr PrepareGpuBackward(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& conv = request.params<ConvParams>();
  if (conv.window.size() > kMaxSpatialRank)
    return Unsupported("there are ", conv.window.size(), " spatial axes");
  Window window = conv.window;
  window.insert(window.begin(), kMaxSpatialRank - window.size(), {});
  const auto axis = [&](size_t index) -> ConvBackwardBodyParams::Axis {
    const WindowAxis& a = window[index];
    return {a.input, a.output, a.kernel, a.stride, a.dilation, a.pad_begin};
  };
  const ConvBackwardBodyParams params{.depth = axis(0),
                                      .height = axis(1),
                                      .width = axis(2),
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
