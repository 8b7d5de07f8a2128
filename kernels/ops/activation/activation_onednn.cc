#include "kernels/onednn/program_builder.h"
#include "kernels/ops/activation/activation.h"

namespace temper {
namespace {

absl::Status BuildActivation(const KernelRequest& request, ProgramBuilder& builder) {
  const std::optional<Activation>& activation = request.params<ActivationParams>().fixed;
  if (!activation) return Unsupported("the bounds are not constant or not in order");
  builder.SetLayout(request.inputs[0].layout);
  builder.AllowInPlace(0);
  const Eltwise eltwise(*activation);
  const dnnl::memory::desc flat = DenseDesc({request.output().elements()});
  return builder.Add(
      dnnl::eltwise_forward::primitive_desc(builder.engine(), dnnl::prop_kind::forward_inference,
                                            eltwise.algorithm, flat, flat, eltwise.alpha,
                                            eltwise.beta, ProgramBuilder::Attributes()),
      {{DNNL_ARG_SRC, builder.InLayout(0, flat)}, {DNNL_ARG_DST, builder.Output(flat)}});
}

}  // namespace

void RegisterActivationOnednn(Registry& registry) {
  for (const char* op : {"Relu", "Clip", "Tanh", "Sigmoid"})
    AddOneDnnKernel<BuildActivation>(registry, op);
}

}  // namespace temper
