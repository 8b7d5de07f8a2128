#include <algorithm>

#include "kernels/backends/gpu/stages.h"
#include "kernels/ops/norm/batch_norm_body.h"

// cuDNN has these three operators, but promises neither what they make of NaN and infinity, nor how
// they round a long row or a large mean.
namespace temper {
namespace {

KernelOr PrepareGpuBatchNorm(const KernelRequest& request) {
  constexpr size_t kInputs = 5;  // The epilogue's addends follow them.
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& params = request.params<BatchNormParams>();
  if (params.training) return Unsupported("it is training");
  for (size_t i = 1; i < kInputs; ++i) {
    if (request.type(i).dtype() == DType::kFloat64) return Unsupported("a vector is float64");
  }
  return SimpleKernel(
      [params, epilogue = EpilogueStage(request)](const LaunchArgs& args) -> absl::Status {
        ElementOperands operands{.count = args.outputs[0].elements(),
                                 .out = {ArrayOf(args.outputs[0])}};
        std::ranges::transform(args.inputs.first(kInputs), operands.in, ArrayOf);
        ABSL_RETURN_IF_ERROR(LaunchOn(args, kBatchNormElements, params, operands));
        return epilogue.Launch(args);
      });
}

KernelOr PrepareGpuLrn(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  return SimpleKernel([params = request.params<LrnParams>()](const LaunchArgs& args) {
    return LaunchOn(args, kLrnElements, params, OperandsOf(args));
  });
}

KernelOr PrepareGpuSoftmax(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& softmax = request.params<SoftmaxParams>();
  const SoftmaxBodyParams params{softmax.extent, softmax.inner,
                                 (softmax.extent - 1) / SoftmaxBodyParams::kPieceTerms + 1};
  const int64_t rows = softmax.outer * softmax.inner;
  KernelTraits traits;
  const ScratchArray of_pieces(DType::kFloat64, 2 * rows * params.pieces, traits);
  const ScratchArray of_rows =
      params.pieces == 1 ? of_pieces : ScratchArray(DType::kFloat64, 2 * rows, traits);
  return SimpleKernel(
      [=](const LaunchArgs& args) -> absl::Status {
        const GpuArray x = ArrayOf(args.inputs[0]);
        ABSL_RETURN_IF_ERROR(LaunchOn(args, kSumSoftmaxPieces, params,
                                      {rows * params.pieces, {x}, {of_pieces.In(args)}}));
        if (params.pieces > 1)
          ABSL_RETURN_IF_ERROR(LaunchOn(args, kMergeSoftmaxPieces, params,
                                        {rows, {of_pieces.In(args)}, {of_rows.In(args)}}));
        return LaunchOn(
            args, kSoftmaxElements, params,
            {args.outputs[0].elements(), {x, of_rows.In(args)}, {ArrayOf(args.outputs[0])}});
      },
      traits);
}

}  // namespace

void RegisterBatchNormGpu(Registry& registry) {
  AddGpuKernel(registry, "BatchNormalization", "gpu", PrepareGpuBatchNorm);
  AddGpuKernel(registry, "LRN", "gpu", PrepareGpuLrn);
  AddGpuKernel(registry, "Softmax", "gpu", PrepareGpuSoftmax);
}

}  // namespace temper
