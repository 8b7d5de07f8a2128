#include <functional>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/elementwise/arithmetic.h"
#include "runtime/op/registry.h"

// Plain loops for tensors so small that the overhead of a tuned kernel would exceed the work.
namespace temper {
namespace {

template <typename Operation>
KernelOr PrepareTinyArithmetic(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireTinyFloats(request));
  for (const Operand& input : request.inputs) {
    if (input.type->elements() != 1 && input.type->elements() != request.output().elements())
      return Unsupported("an operand is broadcast");
  }
  const size_t whole = request.type(0).elements() == request.output().elements() ? 0 : 1;
  return SimpleKernel(
      [](const LaunchArgs& args) {
        const std::span<const float> a = args.inputs[0].data<float>();
        const std::span<const float> b = args.inputs[1].data<float>();
        const std::span<float> y = args.outputs[0].mutable_data<float>();
        for (size_t i = 0; i < y.size(); ++i)
          y[i] = Operation()(a[a.size() == 1 ? 0 : i], b[b.size() == 1 ? 0 : i]);
        return absl::OkStatus();
      },
      {.sharing = KernelTraits::Sharing::kInPlace, .shared_input = whole});
}

}  // namespace

void RegisterArithmeticTiny(Registry& registry) {
  registry.AddKernel({"Add", "tiny", KernelTier::kTuned, PrepareTinyArithmetic<std::plus<>>});
  registry.AddKernel({"Sub", "tiny", KernelTier::kTuned, PrepareTinyArithmetic<std::minus<>>});
  registry.AddKernel({"Mul", "tiny", KernelTier::kTuned, PrepareTinyArithmetic<std::multiplies<>>});
  registry.AddKernel({"Div", "tiny", KernelTier::kTuned, PrepareTinyArithmetic<std::divides<>>});
}

}  // namespace temper
