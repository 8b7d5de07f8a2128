#include <algorithm>
#include <utility>

#include "absl/strings/match.h"

#include "kernels/onednn/program_builder.h"
#include "kernels/ops/conv/conv.h"

namespace temper {
namespace {

// ONNX's weights as oneDNN's [groups, outputs, inputs, ...], without the first axis for one group.
dnnl::memory::desc WeightsDesc(const ConvParams& params) {
  Dims dims = Collect(params.window, &WindowAxis::kernel,
                      {params.groups, params.outputs_per_group, params.inputs_per_group});
  if (params.transposed) std::swap(dims[1], dims[2]);
  Dims strides = RowMajorStrides(dims);
  if (params.transposed) {
    std::swap(dims[1], dims[2]);
    std::swap(strides[1], strides[2]);
  }
  if (params.groups == 1) {
    dims.erase(dims.begin());
    strides.erase(strides.begin());
  }
  return StridedDesc(dims, strides);
}

// On the maximum of the output and itself, since only a binary primitive takes additions in JIT
// code.
absl::Status AddEpilogueStage(const Program::Slot& output, ProgramBuilder& builder) {
  Program::Arguments arguments = {
      {DNNL_ARG_SRC_0, output}, {DNNL_ARG_SRC_1, output}, {DNNL_ARG_DST, output}};
  dnnl::post_ops post_ops;
  builder.AppendEpilogue(output.desc, post_ops, arguments);
  const dnnl::binary::primitive_desc identity(builder.engine(), dnnl::algorithm::binary_max,
                                              output.desc, output.desc, output.desc,
                                              ProgramBuilder::Attributes(post_ops));
  return builder.Add(identity, std::move(arguments));
}

template <typename Primitive, dnnl::algorithm kAlgorithm>
absl::Status BuildConv(const KernelRequest& request, ProgramBuilder& builder) {
  const auto& params = request.params<ConvParams>();
  // With plain activations oneDNN has only its reference code.
  builder.SetLayout(Layout::kChannelsLast);
  const dnnl::memory::desc x = DenseDesc(request.type(0).dims(), Layout::kChannelsLast);
  const dnnl::memory::desc y = DenseDesc(request.output().dims(), Layout::kChannelsLast);
  const dnnl::memory::desc w = WeightsDesc(params);
  const dnnl::memory::desc bias =
      request.has_input(2) ? DenseDesc(request.type(2).dims()) : dnnl::memory::desc();

  const Program::Slot output = builder.Output(y);
  Program::Arguments arguments = {{DNNL_ARG_SRC, builder.InLayout(0, x)}, {DNNL_ARG_DST, output}};
  if (request.has_input(2)) arguments.emplace_back(DNNL_ARG_BIAS, builder.Plain(2, bias));
  dnnl::post_ops post_ops;
  // oneDNN's deconvolution can read past the end of an addend.
  const bool adds_apart = params.transposed && request.inputs.size() > request.node.own_inputs();
  if (!adds_apart) builder.AppendEpilogue(y, post_ops, arguments);

  const WindowDims window(params.window);
  const typename Primitive::primitive_desc descriptor(
      builder.engine(), dnnl::prop_kind::forward_inference, kAlgorithm, x, AnyDesc(w.get_dims()),
      bias, y, window.strides, window.dilations, window.pad_begin, window.pad_end,
      ProgramBuilder::Attributes(post_ops));
  ABSL_ASSIGN_OR_RETURN(Program::Slot weights, builder.Packed(1, w, descriptor.weights_desc()));
  arguments.emplace_back(DNNL_ARG_WEIGHTS, std::move(weights));
  ABSL_RETURN_IF_ERROR(builder.Add(descriptor, std::move(arguments)));
  return adds_apart ? AddEpilogueStage(output, builder) : absl::OkStatus();
}

// oneDNN's 1x1 weight gradient gathers strided pixels into a workspace. It finds its place there as
// if each pixel had a whole vector of channels, and so overruns it when they are fewer.
bool OverrunsItsWorkspace(const dnnl::primitive_desc& descriptor, const ConvParams& params) {
  constexpr int64_t kWidestVector = 16;
  return absl::StrContains(descriptor.impl_info_str(), "1x1") &&
         params.inputs_per_group < kWidestVector &&
         std::ranges::any_of(params.window, [](const WindowAxis& axis) { return axis.stride > 1; });
}

absl::Status BuildBackward(const KernelRequest& request, ProgramBuilder& builder) {
  const auto& params = request.params<ConvParams>();
  builder.SetLayout(Layout::kChannelsLast);
  const dnnl::memory::desc x = DenseDesc(request.type(0).dims(), Layout::kChannelsLast);
  const dnnl::memory::desc dy = DenseDesc(request.type(1).dims(), Layout::kChannelsLast);
  const Dims dims = WeightsDesc(params).get_dims();
  Dims strides = LayoutStrides(request.output().dims(), Layout::kChannelsLast);
  if (params.groups > 1) strides.insert(strides.begin(), strides[0] * params.outputs_per_group);
  const WindowDims window(params.window);
  constexpr dnnl::algorithm kDirect = dnnl::algorithm::convolution_direct;
  const dnnl::convolution_forward::primitive_desc forward(
      builder.engine(), dnnl::prop_kind::forward_training, kDirect, x, AnyDesc(dims), dy,
      window.strides, window.dilations, window.pad_begin, window.pad_end);
  dnnl::convolution_backward_weights::primitive_desc descriptor(
      builder.engine(), kDirect, x, AnyDesc(dims), dy, window.strides, window.dilations,
      window.pad_begin, window.pad_end, forward, ProgramBuilder::Attributes());
  while (OverrunsItsWorkspace(descriptor, params)) {
    if (!descriptor.next_impl()) return Unsupported("oneDNN would overrun its workspace");
  }
  const Program::Slot blocked = builder.Temporary(descriptor.diff_weights_desc());
  ABSL_RETURN_IF_ERROR(builder.Add(descriptor, {{DNNL_ARG_SRC, builder.InLayout(0, x)},
                                                {DNNL_ARG_DIFF_DST, builder.InLayout(1, dy)},
                                                {DNNL_ARG_DIFF_WEIGHTS, blocked}}));
  builder.AddReorder(blocked, builder.Output(StridedDesc(dims, strides)));
  return absl::OkStatus();
}

}  // namespace

void RegisterConvOnednn(Registry& registry) {
  AddOneDnnKernel<BuildBackward>(registry, kConvBackwardOp);
  AddOneDnnKernel<BuildConv<dnnl::convolution_forward, dnnl::algorithm::convolution_direct>>(
      registry, "Conv");
  AddOneDnnKernel<BuildConv<dnnl::deconvolution_forward, dnnl::algorithm::deconvolution_direct>>(
      registry, "ConvTranspose");
}

}  // namespace temper
