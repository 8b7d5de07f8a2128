#include "kernels/backends/gpu/stages.h"
#include "kernels/common/shapes.h"
#include "kernels/ops/elementwise/arithmetic.h"

namespace temper {
namespace {

KernelOr PrepareGpuArithmetic(const KernelRequest& request) {
  using enum MapFormula::Combine;
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  if (request.inputs.size() > kMaxMapInputs)
    return Unsupported("the node has more than ", kMaxMapInputs, " inputs");
  const auto& params = request.params<ArithmeticParams>();
  const Dims& dims = request.output().dims();
  // Each input is read as it lies, and the output is channels-last if any input is.
  KernelTraits traits{.inputs = std::vector(request.inputs.size(), KernelTraits::Input::kPlain)};
  std::vector<Dims> strides;
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    Dims& own = strides.emplace_back(BroadcastStrides(params.aligned[i], dims.size()));
    if (GpuLayoutOf(request.inputs[i]) == Layout::kPlain ||
        request.type(i).rank() != std::ssize(dims))
      continue;
    traits.layout = Layout::kChannelsLast;
    traits.inputs[i] = KernelTraits::Input::kInLayout;
    const Dims dense = LayoutStrides(request.type(i).dims(), traits.layout);
    for (size_t axis = 0; axis < dims.size(); ++axis)
      own[axis] = request.type(i).dims()[axis] == 1 ? 0 : dense[axis];
  }
  if (request.type(0) == request.output() && GpuLayoutOf(request.inputs[0]) == traits.layout)
    traits.sharing = KernelTraits::Sharing::kInPlace;
  const MapStage map(
      dims, traits.layout, strides,
      FormulaOf(std::array{kAdd, kSub, kMul, kDiv}[static_cast<size_t>(params.operation)]));
  return SimpleKernel(
      [map](const LaunchArgs& args) {
        absl::InlinedVector<GpuArray, kMaxMapInputs> inputs;
        for (const Tensor& input : args.inputs) inputs.push_back(ArrayOf(input));
        return map.Launch(args, inputs, ArrayOf(args.outputs[0]));
      },
      traits);
}

}  // namespace

void RegisterArithmeticGpu(Registry& registry) {
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Sum"})
    AddGpuKernel(registry, op, "gpu", PrepareGpuArithmetic);
}

}  // namespace temper
