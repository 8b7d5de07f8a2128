#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/backends/cuda/libraries.h"
#include "kernels/backends/gpu/stages.h"
#include "kernels/ops/conv/conv.h"

// Conv and ConvTranspose on cuDNN. ConvTranspose is the gradient of a convolution with respect to
// its input. So here `x` and `y` are always that convolution's input and output, whichever of them
// the node computes.
//
// The epilogue is a kernel of our own, since cuDNN does not promise that an activation keeps a NaN.
// In half precision a bias must be added before the sum is rounded. cuDNN does that if it has such
// an engine. Otherwise the operands are widened to fp32, of which TF32 keeps every bit.
namespace temper {
namespace {

class CudnnConv {
 public:
  explicit CudnnConv(CudaLibraries& libraries) : libraries_(libraries) {}

  absl::Status Prepare(const KernelRequest& request, KernelTraits& traits) {
    const auto& params = request.params<ConvParams>();
    const TensorType& w = request.type(1);
    ABSL_RETURN_IF_ERROR(
        RequireVendorSum(params.inputs_per_group * w.Extent(2, w.rank()), request.tuning));
    int64_t x_channels = params.inputs_per_group * params.groups;
    int64_t y_channels = params.outputs_per_group * params.groups;
    if (params.transposed) std::swap(x_channels, y_channels);
    problem_ = ConvProblem::Of(params.window, params.batch, x_channels, y_channels, params.groups);
    problem_.result = params.transposed ? ConvProblem::Result::kX : ConvProblem::Result::kY;
    problem_.dtype = request.output().dtype();
    problem_.tf32 = request.gpu->options().tf32;
    const bool is_half = problem_.dtype != DType::kFloat32, has_bias = request.has_input(2);
    // Tensor cores need the channels last.
    if (is_half || problem_.tf32) traits.layout = problem_.layout = Layout::kChannelsLast;
    traits.inputs.assign(2, KernelTraits::Input::kInLayout);
    if (is_half && has_bias && params.inputs_per_group == 1 && !params.transposed)
      return Unsupported("its engine for a bias and one input channel per group is slow");
    const Dims bare_x = problem_.x;
    const bool is_padded = !std::ranges::all_of(params.window, IsSymmetric);
    if (is_padded) ABSL_RETURN_IF_ERROR(IncludePadding(request, params.window));
    ABSL_RETURN_IF_ERROR(ChoosePlan(request, is_half && has_bias, traits));
    if (is_padded) StagePadding(bare_x, params.window, traits);
    workspace_ = ScratchArray(DType::kUint8, plan_->workspace_bytes(), traits);
    std::optional<EpilogueStage::Bias> bias;
    if (has_bias && !problem_.adds_bias) {
      bias = {2, Dims(request.output().rank() - 1, 1)};
      bias->dims[0] = request.type(2).elements();
    }
    epilogue_.emplace(request, traits, bias);
    traits.detail = absl::StrCat("engine ", plan_->engine(), is_padded ? ", padded" : "",
                                 wide_result_.present() ? ", widened" : "");
    return absl::OkStatus();
  }

  absl::Status Launch(const LaunchArgs& args) const {
    GpuArray source = ArrayOf(args.inputs[0]), weights = ArrayOf(args.inputs[1]),
             result = ArrayOf(args.outputs[0]);
    if (wide_result_.present()) {
      ABSL_RETURN_IF_ERROR(ConvertFloats(args, source, wide_source_.In(args)));
      ABSL_RETURN_IF_ERROR(ConvertFloats(args, weights, wide_weights_.In(args)));
      source = wide_source_.In(args);
      weights = wide_weights_.In(args);
      result = wide_result_.In(args);
    }
    const bool is_forward = problem_.result == ConvProblem::Result::kY;
    const GpuArray bare_x = is_forward ? source : result, y = is_forward ? result : source;
    const GpuArray x = staged_.present() ? staged_.In(args) : bare_x;
    if (staged_.present() && is_forward) {
      ABSL_RETURN_IF_ERROR(clear_staged_->Launch(args, {}, x));
      ABSL_RETURN_IF_ERROR(move_staged_->Launch(args, bare_x, x));
    }
    ABSL_RETURN_IF_ERROR(plan_->Launch(
        libraries_.api(), libraries_.handles(args).cudnn,
        {x.data, weights.data, y.data, problem_.adds_bias ? ArrayOf(args.inputs[2]).data : nullptr,
         workspace_.In(args).data}));
    if (staged_.present() && !is_forward)
      ABSL_RETURN_IF_ERROR(move_staged_->Launch(args, x, bare_x));
    return epilogue_->Launch(args, result);
  }

 private:
  absl::Status ChoosePlan(const KernelRequest& request, bool rounds_with_bias,
                          KernelTraits& traits) {
    const size_t limit = request.gpu->options().workspace_limit;
    problem_.adds_bias = rounds_with_bias && problem_.result == ConvProblem::Result::kY;
    if (problem_.adds_bias == rounds_with_bias) {
      auto plan = libraries_.PlanFor(problem_, limit);
      if (plan.ok()) plan_ = *plan;
      if (!rounds_with_bias || !absl::IsUnimplemented(plan.status())) return plan.status();
    }
    problem_.dtype = DType::kFloat32;
    problem_.tf32 = true;
    problem_.adds_bias = false;
    ABSL_ASSIGN_OR_RETURN(plan_, libraries_.PlanFor(problem_, limit));
    wide_source_ = ScratchArray(DType::kFloat32, request.type(0).elements(), traits);
    wide_weights_ = ScratchArray(DType::kFloat32, request.type(1).elements(), traits);
    wide_result_ = ScratchArray(DType::kFloat32, request.output().elements(), traits);
    return absl::OkStatus();
  }

  // Most engines pad both ends alike. For other padding, `x` becomes a copy in scratch memory that
  // includes the padding.
  absl::Status IncludePadding(const KernelRequest& request, const Window& window) {
    for (size_t i = problem_.x.size() - window.size(); WindowAxis axis : window) {
      axis.input =
          std::max(axis.pad_begin + axis.input, (axis.output - 1) * axis.stride + axis.span());
      if (std::exchange(axis.pad_begin, 0) < 0 || !IsSymmetric(axis))
        return Unsupported("the output has positions that no window covers");
      problem_.x[i++] = axis.input;
    }
    std::ranges::fill(problem_.pads, 0);
    ABSL_RETURN_IF_ERROR(RequireCudnnSize(problem_.x));
    if (StagedElements() >
        request.tuning.cudnn_staging_factor *
            (request.type(0).elements() + request.type(1).elements() + request.output().elements()))
      return Unsupported("a padded copy of the input would be far larger than the operands");
    return absl::OkStatus();
  }

  int64_t StagedElements() const { return problem_.x[0] * RowMajorStrides(problem_.x)[0]; }

  void StagePadding(const Dims& bare, const Window& window, KernelTraits& traits) {
    const Region dense = Region::Dense(bare, problem_.layout);
    Region within = Region::Dense(problem_.x, problem_.layout);
    for (size_t i = bare.size() - window.size(); const WindowAxis& axis : window)
      within.first += axis.pad_begin * within.strides[i++];
    staged_ = ScratchArray(problem_.dtype, StagedElements(), traits);
    if (problem_.result == ConvProblem::Result::kX) {
      move_staged_.emplace(bare, within, dense);
    } else {
      clear_staged_.emplace(Dims{StagedElements()}, Region{{1}}, Region{{1}});
      move_staged_.emplace(bare, dense, within);
    }
  }

  CudaLibraries& libraries_;
  ConvProblem problem_;
  std::shared_ptr<const ConvPlan> plan_;
  ScratchArray staged_, workspace_, wide_source_, wide_weights_, wide_result_;
  std::optional<CopyStage> clear_staged_, move_staged_;
  std::optional<EpilogueStage> epilogue_;
};

KernelOr PrepareConv(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(CudaLibraries* const libraries, CudaLibraries::For(request));
  CudnnConv conv(*libraries);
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
