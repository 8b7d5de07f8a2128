#include <utility>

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

  Program::Arguments arguments = {{DNNL_ARG_SRC, builder.InLayout(0, x)},
                                  {DNNL_ARG_DST, builder.Output(y)}};
  if (request.has_input(2)) arguments.emplace_back(DNNL_ARG_BIAS, builder.Plain(2, bias));
  dnnl::post_ops post_ops;
  builder.AppendEpilogue(y, post_ops, arguments);

  const WindowDims window(params.window);
  const typename Primitive::primitive_desc descriptor(
      builder.engine(), dnnl::prop_kind::forward_inference, kAlgorithm, x, AnyDesc(w.get_dims()),
      bias, y, window.strides, window.dilations, window.pad_begin, window.pad_end,
      ProgramBuilder::Attributes(post_ops));
  ABSL_ASSIGN_OR_RETURN(Program::Slot weights, builder.Packed(1, w, descriptor.weights_desc()));
  arguments.emplace_back(DNNL_ARG_WEIGHTS, std::move(weights));
  return builder.Add(descriptor, std::move(arguments));
}

}  // namespace

void RegisterConvOnednn(Registry& registry) {
  AddOneDnnKernel<BuildConv<dnnl::convolution_forward, dnnl::algorithm::convolution_direct>>(
      registry, "Conv");
  AddOneDnnKernel<BuildConv<dnnl::deconvolution_forward, dnnl::algorithm::deconvolution_direct>>(
      registry, "ConvTranspose");
}

}  // namespace temper
