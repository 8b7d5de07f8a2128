#include <utility>

#include "kernels/onednn/program_builder.h"
#include "kernels/ops/normalization/normalization.h"

namespace temper {
namespace {

constexpr dnnl::prop_kind kInference = dnnl::prop_kind::forward_inference;

absl::Status BuildBatchNorm(const KernelRequest& request, ProgramBuilder& builder) {
  const auto& params = request.params<BatchNormParams>();
  if (params.training || !params.per_channel)
    return Unsupported("the statistics are not given per channel");
  builder.SetLayout(request.inputs[0].layout);
  builder.AllowInPlace(0);
  const dnnl::memory::desc data = DenseDesc(
      {request.type(0).dim(0), params.channels, params.inner, 1}, request.inputs[0].layout);
  const dnnl::memory::desc vector = DenseDesc({params.channels});
  Program::Arguments arguments = {
      {DNNL_ARG_SRC, builder.InLayout(0, data)},     {DNNL_ARG_SCALE, builder.Plain(1, vector)},
      {DNNL_ARG_SHIFT, builder.Plain(2, vector)},    {DNNL_ARG_MEAN, builder.Plain(3, vector)},
      {DNNL_ARG_VARIANCE, builder.Plain(4, vector)}, {DNNL_ARG_DST, builder.Output(data)}};
  using Flags = dnnl::normalization_flags;
  // Relu is the only epilogue that is fused onto this operator.
  const Flags relu = request.node.epilogue.empty() ? Flags::none : Flags::fuse_norm_relu;
  return builder.Add(
      dnnl::batch_normalization_forward::primitive_desc(
          builder.engine(), kInference, data, data, static_cast<float>(params.epsilon),
          Flags::use_global_stats | Flags::use_scale | Flags::use_shift | relu,
          ProgramBuilder::Attributes()),
      std::move(arguments));
}

absl::Status BuildSoftmax(const KernelRequest& request, ProgramBuilder& builder) {
  const auto& params = request.params<SoftmaxParams>();
  const dnnl::memory::desc data = DenseDesc({params.outer, params.extent, params.inner});
  return builder.Add(
      dnnl::softmax_forward::primitive_desc(builder.engine(), kInference,
                                            dnnl::algorithm::softmax_accurate, data, data, 1,
                                            ProgramBuilder::Attributes()),
      {{DNNL_ARG_SRC, builder.Plain(0, data)}, {DNNL_ARG_DST, builder.Output(data)}});
}

}  // namespace

void RegisterNormalizationOnednn(Registry& registry) {
  AddOneDnnKernel<BuildBatchNorm>(registry, "BatchNormalization");
  AddOneDnnKernel<BuildSoftmax>(registry, "Softmax");
}

}  // namespace temper
