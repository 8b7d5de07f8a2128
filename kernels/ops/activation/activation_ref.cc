#include <algorithm>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/activation/activation.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

template <typename Wide>
Wide BoundOr(const WideArgs<Wide>& args, size_t input, Wide fallback) {
  return input < args.in.size() && !args.in[input].empty() ? args.in[input][0] : fallback;
}

KernelOr PrepareReal(const KernelRequest& request) {
  return RealKernel(request, [base =
                                  request.params<ActivationParams>().base](const RealArgs& args) {
    const Activation activation{base.kind, BoundOr(args, 1, base.low), BoundOr(args, 2, base.high)};
    std::ranges::transform(args.in[0], args.out[0].begin(),
                           [&](double x) { return Activate(activation, x); });
    return absl::OkStatus();
  });
}

KernelOr PrepareInteger(const KernelRequest& request) {
  // Flipping the sign bit makes signed values compare as unsigned ones.
  const uint64_t flip = kSignedTypes.contains(request.output().dtype()) ? uint64_t{1} << 63 : 0;
  const uint64_t lowest = request.node.op == "Relu" ? 0 : flip;
  return IntegerKernel(request, [=](const IntegerArgs& args) {
    const uint64_t low = BoundOr(args, 1, lowest) ^ flip;
    const uint64_t high = BoundOr(args, 2, ~flip) ^ flip;
    std::ranges::transform(args.in[0], args.out[0].begin(), [&](uint64_t x) {
      return std::min(std::max(x ^ flip, low), high) ^ flip;
    });
    return absl::OkStatus();
  });
}

KernelOr PrepareActivation(const KernelRequest& request) {
  return IsFloat(request.output().dtype()) ? PrepareReal(request) : PrepareInteger(request);
}

}  // namespace

void RegisterActivationRef(Registry& registry) {
  for (const char* op : {"Relu", "Clip", "Tanh", "Sigmoid"})
    registry.AddReference(op, PrepareActivation);
}

}  // namespace temper
