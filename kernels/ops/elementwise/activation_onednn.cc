#include "kernels/backends/onednn/program_builder.h"

// Only Tanh uses oneDNN, whose other activations lose a NaN.
namespace temper {
namespace {

absl::Status BuildTanh(const KernelRequest& request, ProgramBuilder& builder) {
  builder.SetLayout(request.inputs[0].layout);
  builder.AllowInPlace(0);
  const dnnl::memory::desc flat = DenseDesc({request.output().elements()});
  return builder.Add(
      dnnl::eltwise_forward::primitive_desc(builder.engine(), dnnl::prop_kind::forward_inference,
                                            dnnl::algorithm::eltwise_tanh, flat, flat,
                                            ProgramBuilder::Attributes()),
      {{DNNL_ARG_SRC, builder.InLayout(0, flat)}, {DNNL_ARG_DST, builder.Output(flat)}});
}

}  // namespace

void RegisterActivationOnednn(Registry& registry) { AddOneDnnKernel<BuildTanh>(registry, "Tanh"); }

}  // namespace temper
