#include <algorithm>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/elementwise/activation.h"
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

KernelOr PrepareBackward(const KernelRequest& request) {
  return RealKernel(request, [kind = request.params<Activation::Kind>()](const RealArgs& args) {
    using enum Activation::Kind;
    for (size_t i = 0; i < args.out[0].size(); ++i) {
      const double y = args.in[0][i], dy = args.in[1][i];
      if (kind == kRelu) args.out[0][i] = y > 0 ? dy : 0;
      if (kind == kClip) args.out[0][i] = y > args.in[2][0] && y < args.in[3][0] ? dy : 0;
      if (kind == kTanh) args.out[0][i] = dy * (1 - y * y);
      if (kind == kSigmoid) args.out[0][i] = dy * (y * (1 - y));
    }
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterActivationRef(Registry& registry) {
  registry.AddReference(kActivationBackwardOp, PrepareBackward);
  for (const char* op : {"Relu", "Clip", "Tanh", "Sigmoid"})
    registry.AddReference(op, PrepareActivation);
}

}  // namespace temper
