#include "kernels/onednn/program_builder.h"
#include "kernels/ops/batch_moments/batch_moments.h"

namespace temper {
namespace {

absl::Status BuildBackward(const KernelRequest& request, ProgramBuilder& builder) {
  const auto& p = request.params<BatchMomentsParams>();
  builder.SetLayout(request.inputs[0].layout);
  const dnnl::memory::desc data =
      DenseDesc({p.batch, p.channels, p.inner, 1}, request.inputs[0].layout);
  const dnnl::memory::desc vector = DenseDesc({p.channels});
  const auto flags = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
  const auto epsilon = static_cast<float>(p.epsilon);
  const dnnl::batch_normalization_forward::primitive_desc forward(
      builder.engine(), dnnl::prop_kind::forward_training, data, data, epsilon, flags);
  return builder.Add(dnnl::batch_normalization_backward::primitive_desc(
                         builder.engine(), dnnl::prop_kind::backward, data, data, data, epsilon,
                         flags, forward, ProgramBuilder::Attributes()),
                     {{DNNL_ARG_SRC, builder.InLayout(0, data)},
                      {DNNL_ARG_DIFF_DST, builder.InLayout(1, data)},
                      {DNNL_ARG_SCALE, builder.Plain(2, vector)},
                      {DNNL_ARG_MEAN, builder.Plain(3, vector)},
                      {DNNL_ARG_VARIANCE, builder.Plain(4, vector)},
                      {DNNL_ARG_DIFF_SRC, builder.Output(data)},
                      {DNNL_ARG_DIFF_SCALE, builder.Output(vector, 1)},
                      {DNNL_ARG_DIFF_SHIFT, builder.Output(vector, 2)}});
}

}  // namespace

void RegisterBatchMomentsOnednn(Registry& registry) {
  AddOneDnnKernel<BuildBackward, 3>(registry, kBatchNormBackwardOp);
}

}  // namespace temper
