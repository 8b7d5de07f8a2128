#include <array>

#include "kernels/backends/gpu/stages.h"
#include "kernels/ops/conv/conv.h"
#include "kernels/ops/conv/conv_body.h"

// The convolutions that cuDNN declines: depthwise ones with a bias in half precision, very long
// sums, and shapes without an engine.
namespace temper {
namespace {

ConvBodyParams::Strides InnerStrides(const Dims& strides) {
  return {strides[1], strides[2], strides[3], strides[4]};
}

KernelOr PrepareGpuConv(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& conv = request.params<ConvParams>();
  KernelTraits traits;
  KeepLayout(request, traits);
  const auto [depth, height, width] = AsVolume(conv.window);
  const int64_t filters = conv.groups * conv.outputs_per_group;
  const Dims x = LayoutStrides(
      Dims{conv.batch, request.type(0).dim(1), depth.input, height.input, width.input},
      traits.layout);
  const Dims w = RowMajorStrides(
      Dims{filters, conv.inputs_per_group, depth.kernel, height.kernel, width.kernel});
  const Dims y = {conv.batch, filters, depth.output, height.output, width.output};
  const std::array walked = {Dims{x[0], 0, 0, 0, 0}, PositionOn(1, y.size()),
                             PositionOn(2, y.size()), PositionOn(3, y.size()),
                             PositionOn(4, y.size())};
  const ConvBodyParams params = {.walk = WalkInLayout<5>(y, walked, traits.layout),
                                 .depth = depth,
                                 .height = height,
                                 .width = width,
                                 .x = InnerStrides(x),
                                 .w = InnerStrides(w),
                                 .filter_elements = w[0],
                                 .inputs_per_group = conv.inputs_per_group,
                                 .outputs_per_group = Divisor(conv.outputs_per_group)};
  const auto* const kernel =
      w[0] <= request.tuning.longest_sum ? &kConvolveInFloat : &kConvolveInDouble;
  const EpilogueStage epilogue(request, traits);
  return SimpleKernel(
      [=, has_bias = request.has_input(2)](const LaunchArgs& args) -> absl::Status {
        const GpuArray bias = has_bias ? ArrayOf(args.inputs[2]) : GpuArray();
        const GpuArray sums = ArrayOf(args.outputs[0]);
        ABSL_RETURN_IF_ERROR(LaunchOn(
            args, *kernel, params,
            {sums.elements(), {ArrayOf(args.inputs[0]), ArrayOf(args.inputs[1]), bias}, {sums}}));
        return epilogue.Launch(args, sums);
      },
      traits);
}

}  // namespace

void RegisterConvGpu(Registry& registry) { AddGpuKernel(registry, "Conv", "gpu", PrepareGpuConv); }

}  // namespace temper
