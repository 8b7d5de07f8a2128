#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/elementwise/unary_body.h"

namespace temper {
namespace {

KernelOr PrepareGpuUnary(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto [a, b] = request.params<UnaryParams>();
  const UnaryBodyParams params{UnaryFunctionOf(request.node.op), static_cast<float>(a),
                               static_cast<float>(b)};
  KernelTraits traits{.sharing = KernelTraits::Sharing::kInPlace};
  KeepLayout(request, traits);
  return SimpleKernel(
      [params](const LaunchArgs& args) {
        ElementOperands operands = OperandsOf(args);
        if (operands.count % kQuad != 0) return LaunchOn(args, kApplyFunction, params, operands);
        operands.count /= kQuad;
        return LaunchOn(args, kApplyFunctionToQuads, params, operands);
      },
      traits);
}

}  // namespace

void RegisterUnaryGpu(Registry& registry) {
  for (const std::string_view op : UnaryFunctionOperators())
    AddGpuKernel(registry, op, "gpu", PrepareGpuUnary);
}

}  // namespace temper
