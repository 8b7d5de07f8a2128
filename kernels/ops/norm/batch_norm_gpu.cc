#include <algorithm>

#include "kernels/backends/gpu/stages.h"
#include "kernels/ops/norm/batch_norm.h"
#include "kernels/ops/norm/batch_norm_body.h"

// cuDNN is not used, since it promises neither what it makes of NaN and infinity, nor how it rounds
// a large mean.
namespace temper {
namespace {

KernelOr PrepareGpuBatchNorm(const KernelRequest& request) {
  constexpr size_t kInputs = 5;  // Fixed: the epilogue's addends follow ONNX's inputs.
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& params = request.params<BatchNormParams>();
  if (params.training) return Unsupported("the node is in training mode");
  for (size_t i = 1; i < kInputs; ++i) {
    if (request.type(i).dtype() == DType::kFloat64)
      return Unsupported("the scale, bias, mean or variance is float64");
  }
  KernelTraits traits;
  if (params.per_channel) KeepLayout(request, traits);
  const BatchNormBodyParams body = {Divisor(params.channels),
                                    Divisor(traits.layout == Layout::kPlain ? params.inner : 1),
                                    params.epsilon};
  const EpilogueStage epilogue(request, traits);
  return SimpleKernel(
      [body, epilogue](const LaunchArgs& args) -> absl::Status {
        ElementOperands operands{.count = args.outputs[0].elements(),
                                 .out = {ArrayOf(args.outputs[0])}};
        std::ranges::transform(args.inputs.first(kInputs), operands.in, ArrayOf);
        ABSL_RETURN_IF_ERROR(LaunchOn(args, kBatchNormElements, body, operands));
        return epilogue.Launch(args, operands.out[0]);
      },
      traits);
}

}  // namespace

void RegisterBatchNormGpu(Registry& registry) {
  AddGpuKernel(registry, "BatchNormalization", "gpu", PrepareGpuBatchNorm);
}

}  // namespace temper
