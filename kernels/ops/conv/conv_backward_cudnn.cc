#include "kernels/backends/cuda/conv_descriptors.h"
#include "kernels/backends/cuda/libraries.h"
#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/conv/conv.h"

namespace temper {
namespace {

// This algorithm sums plain products in a fixed order.
constexpr auto kAlgorithm = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;

absl::StatusOr<ConvAlgorithm> SizeWorkspace(const VendorApi& api, const ConvProblem& problem,
                                            cudnnHandle_t handle) {
  ABSL_ASSIGN_OR_RETURN(const ConvDescriptors d, DescribeConv(api, problem));
  ConvAlgorithm algorithm{kAlgorithm};
  ABSL_RETURN_IF_ERROR(TEMPER_CONV_QUERY(
      api, problem, cudnnGetConvolutionBackwardFilterWorkspaceSize, handle, d.x.get(), d.y.get(),
      d.conv.get(), d.w.get(), kAlgorithm, &algorithm.workspace_bytes));
  return algorithm;
}

// Returns how many images one call takes, which divides the batch. Each further call adds to the
// result in fp32, which costs every earlier term one more rounding.
absl::StatusOr<int64_t> ImagesPerCall(const TensorType& x, const TensorType& dy,
                                      const Tuning& tuning) {
  constexpr size_t kAlignment = 16;  // Each call's operands must be aligned to this many bytes.
  const int64_t batch = dy.dim(0), terms = dy.Extent(2, dy.rank());
  const int64_t longest = tuning.longest_sum_of_products;
  if (batch * terms <= longest) return batch;
  // An output in half precision would round the sum after each call.
  for (int64_t images = longest / terms; images > 0 && dy.dtype() == DType::kFloat32; --images) {
    const int64_t calls = batch / images;
    if (batch % images == 0 && images * terms + calls <= longest &&
        x.bytes() / calls % kAlignment == 0 && dy.bytes() / calls % kAlignment == 0)
      return images;
  }
  return RequireVendorSum(batch * terms, tuning);
}

KernelOr PrepareBackward(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(CudaLibraries* const libraries, CudaLibraries::For(request));
  const auto& params = request.params<ConvParams>();
  ABSL_ASSIGN_OR_RETURN(const Window window, CudnnWindow(params.window));
  if (!std::ranges::all_of(window, IsSymmetric))
    return Unsupported("the padding differs between the two ends of an axis");
  ABSL_ASSIGN_OR_RETURN(const int64_t images,
                        ImagesPerCall(request.type(0), request.type(1), request.tuning));
  const int64_t filters = params.groups * params.outputs_per_group;
  const ConvProblem problem = {
      request.output().dtype(),
      false,
      request.gpu->options().tf32,
      params.groups,
      Collect(window, &WindowAxis::input, {images, params.groups * params.inputs_per_group}),
      Collect(window, &WindowAxis::kernel, {filters, params.inputs_per_group}),
      Collect(window, &WindowAxis::output, {images, filters}),
      Collect(window, &WindowAxis::pad_begin),
      Collect(window, &WindowAxis::stride),
      Collect(window, &WindowAxis::dilation)};
  ABSL_ASSIGN_OR_RETURN(const ConvAlgorithm algorithm,
                        libraries->Algorithm("weights " + problem.Key(), [&](cudnnHandle_t handle) {
                          return SizeWorkspace(libraries->api(), problem, handle);
                        }));
  if (algorithm.workspace_bytes > request.gpu->options().workspace_limit)
    return Unsupported("a workspace of ", algorithm.workspace_bytes,
                       " bytes would exceed the limit");
  KernelTraits traits;
  const ScratchArray scratch(DType::kUint8, static_cast<int64_t>(algorithm.workspace_bytes),
                             traits);
  return libraries->MakeKernel(
      [=, calls = params.batch / images](const LaunchArgs& args) -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(const ConvDescriptors d, DescribeConv(libraries->api(), problem));
        const GpuArray workspace = scratch.In(args);
        const GpuArray x = ArrayOf(args.inputs[0]), dy = ArrayOf(args.inputs[1]);
        for (int64_t call = 0; call < calls; ++call) {
          ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(
              libraries->api(), cudnnConvolutionBackwardFilter, libraries->handles(args).cudnn,
              &kOne, d.x.get(), x.data + x.bytes / calls * call, d.y.get(),
              dy.data + dy.bytes / calls * call, d.conv.get(), kAlgorithm, workspace.data,
              workspace.bytes, call == 0 ? &kZero : &kOne, d.w.get(),
              ArrayOf(args.outputs[0]).data));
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
