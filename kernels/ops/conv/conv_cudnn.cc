#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "kernels/backends/cuda/conv_descriptors.h"
#include "kernels/backends/cuda/descriptors.h"
#include "kernels/backends/gpu/stages.h"
#include "kernels/ops/conv/conv.h"

// Conv and ConvTranspose on cuDNN. ConvTranspose is the gradient of a convolution with respect to
// its input. So here `x` and `y` are always that convolution's input and output, whichever of them
// the node computes.
//
// The epilogue is a kernel of our own, since cuDNN's fused convolution may not keep a NaN.
namespace temper {
namespace {

// These algorithms sum plain products in a fixed order. FFT and Winograd round differently, and the
// other backward algorithm adds in any order.
constexpr std::array kForwardAlgorithms = {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                           CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
                                           CUDNN_CONVOLUTION_FWD_ALGO_GEMM};
constexpr auto kBackwardAlgorithm = CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;

// Returns the forward algorithms, fastest first by cuDNN's heuristics. The workspace sizes that the
// heuristics report are ignored, since they may be for another math type.
absl::StatusOr<std::vector<int>> RankAlgorithms(const VendorApi& api, cudnnHandle_t handle,
                                                const ConvProblem& problem,
                                                const ConvDescriptors& d) {
  std::array<cudnnConvolutionFwdAlgoPerf_t, size_t{2} * CUDNN_CONVOLUTION_FWD_ALGO_COUNT> ranking{};
  int count = 0;
  ABSL_RETURN_IF_ERROR(TEMPER_CONV_QUERY(api, problem, cudnnGetConvolutionForwardAlgorithm_v7,
                                         handle, d.x.get(), d.w.get(), d.conv.get(), d.y.get(),
                                         ranking.size(), &count, ranking.data()));
  const auto ranked = std::span(ranking).first(count);
  std::vector<int> order(kForwardAlgorithms.begin(), kForwardAlgorithms.end());
  std::ranges::stable_sort(order, {}, [&](int number) {
    return std::ranges::find(ranked, number, &cudnnConvolutionFwdAlgoPerf_t::algo);
  });
  return order;
}

absl::StatusOr<ConvAlgorithm> ChooseAlgorithm(const VendorApi& api, cudnnHandle_t handle,
                                              const ConvProblem& problem, size_t workspace_limit) {
  ABSL_ASSIGN_OR_RETURN(const ConvDescriptors d, DescribeConv(api, problem));
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> order,
                        problem.transposed ? std::vector<int>{kBackwardAlgorithm}
                                           : RankAlgorithms(api, handle, problem, d));
  for (const int number : order) {
    size_t bytes = 0;
    const absl::Status status =
        problem.transposed
            ? TEMPER_CONV_QUERY(api, problem, cudnnGetConvolutionBackwardDataWorkspaceSize, handle,
                                d.w.get(), d.y.get(), d.conv.get(), d.x.get(), kBackwardAlgorithm,
                                &bytes)
            : TEMPER_CONV_QUERY(api, problem, cudnnGetConvolutionForwardWorkspaceSize, handle,
                                d.x.get(), d.w.get(), d.conv.get(), d.y.get(),
                                static_cast<cudnnConvolutionFwdAlgo_t>(number), &bytes);
    if (absl::IsUnimplemented(status)) continue;
    ABSL_RETURN_IF_ERROR(status);
    if (bytes <= workspace_limit) return ConvAlgorithm{number, bytes};
  }
  return Unsupported("no algorithm fits a workspace of ", workspace_limit, " bytes");
}

class CudnnConv {
 public:
  CudnnConv(const KernelRequest& request, CudaLibraries& libraries)
      : libraries_(libraries), epilogue_(request) {}

  absl::Status Prepare(const KernelRequest& request, KernelTraits& traits) {
    const auto& params = request.params<ConvParams>();
    ABSL_ASSIGN_OR_RETURN(const Window window, CudnnWindow(params.window));
    const TensorType& w = request.type(1);
    ABSL_RETURN_IF_ERROR(
        RequireVendorSum(params.inputs_per_group * w.Extent(2, w.rank()), request.tuning));
    int64_t x_channels = params.inputs_per_group * params.groups;
    int64_t y_channels = params.outputs_per_group * params.groups;
    if (params.transposed) std::swap(x_channels, y_channels);
    problem_ = {request.output().dtype(),
                params.transposed,
                request.gpu->options().tf32,
                params.groups,
                Collect(window, &WindowAxis::input, {params.batch, x_channels}),
                Collect(window, &WindowAxis::kernel, {y_channels, x_channels / params.groups}),
                Collect(window, &WindowAxis::output, {params.batch, y_channels}),
                Collect(window, &WindowAxis::pad_begin),
                Collect(window, &WindowAxis::stride),
                Collect(window, &WindowAxis::dilation)};
    if (!std::ranges::all_of(window, IsSymmetric))
      ABSL_RETURN_IF_ERROR(StagePadding(request, window, traits));
    ABSL_ASSIGN_OR_RETURN(algorithm_,
                          libraries_.Algorithm(problem_.Key(), [&](cudnnHandle_t handle) {
                            return ChooseAlgorithm(libraries_.api(), handle, problem_,
                                                   request.gpu->options().workspace_limit);
                          }));
    workspace_ =
        ScratchArray(DType::kUint8, static_cast<int64_t>(algorithm_.workspace_bytes), traits);
    if (request.has_input(2)) {
      const Dims& result = params.transposed ? problem_.x : problem_.y;
      Region channels{Dims(result.size())};
      channels.strides[1] = 1;
      spread_bias_.emplace(result, channels, Region::Dense(result));
    }
    traits.detail =
        absl::StrCat("algorithm ", algorithm_.number, staged_.present() ? ", padded" : "");
    return absl::OkStatus();
  }

  absl::Status Launch(const LaunchArgs& args) const {
    ABSL_ASSIGN_OR_RETURN(const ConvDescriptors descriptors,
                          DescribeConv(libraries_.api(), problem_));
    return problem_.transposed ? Backward(args, descriptors) : Forward(args, descriptors);
  }

 private:
  // cuDNN pads both ends alike. For other padding, this makes `x` a copy in scratch memory that
  // includes the padding.
  absl::Status StagePadding(const KernelRequest& request, const Window& window,
                            KernelTraits& traits) {
    const Dims bare = problem_.x;
    for (size_t i = 0; i < window.size(); ++i) {
      WindowAxis axis = window[i];
      axis.input =
          std::max(axis.pad_begin + axis.input, (axis.output - 1) * axis.stride + axis.span());
      if (std::exchange(axis.pad_begin, 0) < 0 || !IsSymmetric(axis))
        return Unsupported("the output has positions that no window covers");
      problem_.x[i + 2] = axis.input;
      problem_.pads[i] = 0;
    }
    ABSL_RETURN_IF_ERROR(RequireCudnnSize(problem_.x));
    Region within = Region::Dense(problem_.x);
    const int64_t elements = problem_.x[0] * within.strides[0];
    if (elements >
        request.tuning.cudnn_staging_factor *
            (request.type(0).elements() + request.type(1).elements() + request.output().elements()))
      return Unsupported("a padded copy of the input would be far larger than the operands");
    for (size_t i = 0; i < window.size(); ++i)
      within.first += window[i].pad_begin * within.strides[i + 2];
    staged_ = ScratchArray(problem_.dtype, elements, traits);
    if (problem_.transposed) {
      move_staged_.emplace(bare, within, Region::Dense(bare));
    } else {
      clear_staged_.emplace(Dims{elements}, Region{{0}}, Region{{1}});
      move_staged_.emplace(bare, Region::Dense(bare), within);
    }
    return absl::OkStatus();
  }

  absl::Status Forward(const LaunchArgs& args, const ConvDescriptors& d) const {
    const GpuArray x = staged_.present() ? staged_.In(args) : ArrayOf(args.inputs[0]);
    const GpuArray y = ArrayOf(args.outputs[0]);
    if (staged_.present()) {
      ABSL_RETURN_IF_ERROR(clear_staged_->Launch(args, {}, x));
      ABSL_RETURN_IF_ERROR(move_staged_->Launch(args, ArrayOf(args.inputs[0]), x));
    }
    if (spread_bias_) ABSL_RETURN_IF_ERROR(spread_bias_->Launch(args, ArrayOf(args.inputs[2]), y));
    const GpuArray workspace = workspace_.In(args);
    ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(
        libraries_.api(), cudnnConvolutionForward, libraries_.handles(args).cudnn, &kOne, d.x.get(),
        x.data, d.w.get(), ArrayOf(args.inputs[1]).data, d.conv.get(),
        static_cast<cudnnConvolutionFwdAlgo_t>(algorithm_.number), workspace.data, workspace.bytes,
        spread_bias_ ? &kOne : &kZero, d.y.get(), y.data));
    return epilogue_.Launch(args);
  }

  absl::Status Backward(const LaunchArgs& args, const ConvDescriptors& d) const {
    const GpuArray x = staged_.present() ? staged_.In(args) : ArrayOf(args.outputs[0]);
    if (spread_bias_) ABSL_RETURN_IF_ERROR(spread_bias_->Launch(args, ArrayOf(args.inputs[2]), x));
    const GpuArray workspace = workspace_.In(args);
    ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(
        libraries_.api(), cudnnConvolutionBackwardData, libraries_.handles(args).cudnn, &kOne,
        d.w.get(), ArrayOf(args.inputs[1]).data, d.y.get(), ArrayOf(args.inputs[0]).data,
        d.conv.get(), kBackwardAlgorithm, workspace.data, workspace.bytes,
        spread_bias_ ? &kOne : &kZero, d.x.get(), x.data));
    if (staged_.present())
      ABSL_RETURN_IF_ERROR(move_staged_->Launch(args, x, ArrayOf(args.outputs[0])));
    return epilogue_.Launch(args);
  }

  CudaLibraries& libraries_;
  EpilogueStage epilogue_;
  ConvProblem problem_{};
  ConvAlgorithm algorithm_{};
  ScratchArray staged_, workspace_;
  std::optional<CopyStage> clear_staged_, move_staged_;
  // Copies the bias to the output first. cuDNN adds its sums to that, so the result is rounded
  // once.
  std::optional<CopyStage> spread_bias_;
};

KernelOr PrepareConv(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(CudaLibraries* const libraries, CudaLibraries::For(request));
  CudnnConv conv(request, *libraries);
  KernelTraits traits;
  ABSL_RETURN_IF_ERROR(conv.Prepare(request, traits));
  return libraries->MakeKernel(std::bind_front(&CudnnConv::Launch, std::move(conv)),
                               std::move(traits));
}

}  // namespace

void RegisterConvCudnn(Registry& registry) {
  AddGpuKernel(registry, "Conv", "cudnn", PrepareConv);
  AddGpuKernel(registry, "ConvTranspose", "cudnn", PrepareConv);
}

}  // namespace temper
