#include <algorithm>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/elementwise/activation.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

KernelOr PrepareTinyActivation(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireTinyFloats(request));
  const std::optional<Activation>& fixed = request.params<ActivationParams>().fixed;
  if (!fixed) return Unsupported("the bounds are not constant or not in order");
  return SimpleKernel(
      [activation = *fixed](const LaunchArgs& args) {
        std::ranges::transform(
            args.inputs[0].data<float>(), args.outputs[0].mutable_data<float>().begin(),
            [&](float x) { return static_cast<float>(Activate(activation, x)); });
        return absl::OkStatus();
      },
      {.sharing = KernelTraits::Sharing::kInPlace});
}

}  // namespace

void RegisterActivationTiny(Registry& registry) {
  for (const char* op : {"Relu", "Clip", "Tanh", "Sigmoid"})
    registry.AddKernel({op, "tiny", KernelTier::kTuned, PrepareTinyActivation});
}

}  // namespace temper
