#include "kernels/backends/gpu/stages.h"
#include "kernels/ops/elementwise/activation.h"
#include "kernels/ops/elementwise/activation_body.h"

namespace temper {
namespace {

KernelOr PrepareGpuActivation(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  ABSL_ASSIGN_OR_RETURN(const Activation activation, FixedActivation(request));
  KernelTraits traits = ReadsFirstInput(request, KernelTraits::Sharing::kInPlace);
  KeepLayout(request, traits);
  return SimpleKernel(
      [map = MapStage(request.output().elements(), FormulaOf({}, activation))](
          const LaunchArgs& args) {
        return map.Launch(args, std::array{ArrayOf(args.inputs[0])}, ArrayOf(args.outputs[0]));
      },
      traits);
}

KernelOr PrepareGpuBackward(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto slope =
      static_cast<ActivationSlope>(static_cast<int>(request.params<Activation::Kind>()) -
                                   static_cast<int>(Activation::Kind::kRelu));
  return SimpleKernel([slope](const LaunchArgs& args) {
    return LaunchOn(args, kActivationBackwardElements, slope, OperandsOf(args));
  });
}

}  // namespace

void RegisterActivationGpu(Registry& registry) {
  AddGpuKernel(registry, kActivationBackwardOp, "gpu", PrepareGpuBackward);
  for (const char* op : {"Relu", "Clip", "Tanh", "Sigmoid"})
    AddGpuKernel(registry, op, "gpu", PrepareGpuActivation);
}

}  // namespace temper
