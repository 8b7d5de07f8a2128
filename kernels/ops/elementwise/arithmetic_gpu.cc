#include "kernels/backends/gpu/stages.h"
#include "kernels/ops/elementwise/arithmetic.h"

namespace temper {
namespace {

KernelOr PrepareGpuArithmetic(const KernelRequest& request) {
  using enum MapParams::Combine;
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  if (request.inputs.size() > kMaxElementInputs)
    return Unsupported("the node has more than ", kMaxElementInputs, " inputs");
  const auto& params = request.params<ArithmeticParams>();
  const MapStage map(request.output().dims(), params.aligned,
                     std::array{kAdd, kSub, kMul, kDiv}[static_cast<size_t>(params.operation)]);
  const bool in_place = request.type(0) == request.output();
  return SimpleKernel(
      [map](const LaunchArgs& args) {
        absl::InlinedVector<GpuArray, kMaxElementInputs> inputs;
        for (const Tensor& input : args.inputs) inputs.push_back(ArrayOf(input));
        return map.Launch(args, inputs, ArrayOf(args.outputs[0]));
      },
      {.sharing = in_place ? KernelTraits::Sharing::kInPlace : KernelTraits::Sharing::kNone});
}

}  // namespace

void RegisterArithmeticGpu(Registry& registry) {
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Sum"})
    AddGpuKernel(registry, op, "gpu", PrepareGpuArithmetic);
}

}  // namespace temper
