#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/training/dropout_body.h"
#include "runtime/autodiff/training_form.h"
#include "runtime/base/mix.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// The key becomes a parameter of the launch, so it is never uploaded.
KernelOr PrepareGpuDropout(const KernelRequest& request) {
  using enum KernelTraits::Input;
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  if (request.constant(1) == nullptr) return Unsupported("the ratio is not constant");
  const double ratio = ToDoubles(*request.constant(1))[0];
  if (!(ratio >= 0) || ratio >= 1) return Unsupported("the ratio is out of range");
  return SimpleKernel(
      [ratio, salt = request.Int("salt")](const LaunchArgs& args) {
        ElementOperands operands = OperandsOf(args);
        operands.in[2] = {};
        const DropoutBodyParams params = {Mix(args.inputs[2].data<int64_t>()[0], salt), ratio};
        return LaunchOn(args, kDropElements, params, operands);
      },
      {.inputs = {kPlain, kAbsorbed, kOnHost}});
}

}  // namespace

void RegisterDropoutGpu(Registry& registry) {
  AddGpuKernel(registry, kDropoutOp, "gpu", PrepareGpuDropout);
}

}  // namespace temper
