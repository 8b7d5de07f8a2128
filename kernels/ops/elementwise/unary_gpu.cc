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
  return SimpleKernel(
      [params](const LaunchArgs& args) {
        return LaunchOn(
            args, kApplyFunction, params,
            {args.outputs[0].elements(), {ArrayOf(args.inputs[0])}, {ArrayOf(args.outputs[0])}});
      },
      {.sharing = KernelTraits::Sharing::kInPlace});
}

}  // namespace

void RegisterUnaryGpu(Registry& registry) {
  for (const std::string_view op : UnaryFunctionOperators())
    AddGpuKernel(registry, op, "gpu", PrepareGpuUnary);
}

}  // namespace temper
