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
  const int64_t terms = request.tuning.longest_sum;
  const SoftmaxBodyParams params{softmax.extent, softmax.inner, (softmax.extent - 1) / terms + 1,
                                 terms};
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

void RegisterSoftmaxGpu(Registry& registry) {
  AddGpuKernel(registry, "Softmax", "gpu", PrepareGpuSoftmax);
}

}  // namespace temper
