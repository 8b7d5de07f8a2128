#include <algorithm>
#include <array>

#include "kernels/backends/cuda/libraries.h"
#include "kernels/backends/gpu/stages.h"
#include "kernels/ops/conv/conv.h"

namespace temper {
namespace {

// Returns how many images one call takes, which divides the batch. Each further call adds to the
// result in fp32, which costs every earlier term one more rounding.
absl::StatusOr<int64_t> ImagesPerCall(const TensorType& x, const TensorType& dy,
                                      const Tuning& tuning) {
  const int64_t batch = dy.dim(0), terms = dy.Extent(2, dy.rank());
  const int64_t longest = tuning.longest_sum_of_products;
  if (batch * terms <= longest) return batch;
  // An output in half precision would round the sum after each call.
  for (int64_t images = longest / terms; images > 0 && dy.dtype() == DType::kFloat32; --images) {
    const int64_t calls = batch / images;
    if (batch % images == 0 && images * terms + calls <= longest &&
        x.bytes() / calls % kGpuArrayAlignment == 0 && dy.bytes() / calls % kGpuArrayAlignment == 0)
      return images;
  }
  return RequireVendorSum(batch * terms, tuning);
}

KernelOr PrepareBackward(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(CudaLibraries* const libraries, CudaLibraries::For(request));
  const auto& params = request.params<ConvParams>();
  if (!std::ranges::all_of(params.window, IsSymmetric))
    return Unsupported("the padding differs between the two ends of an axis");
  ABSL_ASSIGN_OR_RETURN(const int64_t images,
                        ImagesPerCall(request.type(0), request.type(1), request.tuning));
  ConvProblem problem = ConvProblem::Of(params.window, images, request.type(0).dim(1),
                                        request.type(1).dim(1), params.groups);
  problem.result = ConvProblem::Result::kW;
  problem.dtype = request.output().dtype();
  problem.tf32 = request.gpu->options().tf32;
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const ConvPlan> plan,
                        libraries->PlanFor(problem, request.gpu->options().workspace_limit));
  const int64_t calls = params.batch / images, weights = request.output().elements();
  KernelTraits traits = {.detail = absl::StrCat("engine ", plan->engine())};
  const ScratchArray workspace(DType::kUint8, plan->workspace_bytes(), traits);
  const ScratchArray of_call(DType::kFloat32, calls > 1 ? weights : 0, traits);
  const MapStage add(Dims{weights}, Layout::kPlain, std::array{Dims{1}, Dims{1}}, {});
  return libraries->MakeKernel(
      [=](const LaunchArgs& args) -> absl::Status {
        const GpuArray x = ArrayOf(args.inputs[0]), dy = ArrayOf(args.inputs[1]),
                       total = ArrayOf(args.outputs[0]);
        for (int64_t call = 0; call < calls; ++call) {
          const GpuArray part = call == 0 ? total : of_call.In(args);
          ABSL_RETURN_IF_ERROR(plan->Launch(libraries->api(), libraries->handles(args).cudnn,
                                            {.x = x.data + x.bytes / calls * call,
                                             .w = part.data,
                                             .y = dy.data + dy.bytes / calls * call,
                                             .workspace = workspace.In(args).data}));
          if (call > 0) ABSL_RETURN_IF_ERROR(add.Launch(args, std::array{total, part}, total));
        }
        return absl::OkStatus();
      },
      traits);
}

}  // namespace

void RegisterConvBackwardCudnn(Registry& registry) {
  AddGpuKernel(registry, kConvBackwardOp, "cudnn", PrepareBackward);
}

}  // namespace temper
