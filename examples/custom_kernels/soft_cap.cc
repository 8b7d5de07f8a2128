// A new operator: its definition, its reference kernel, a tuned kernel and its gradient.

#include <algorithm>
#include <cmath>

#include "my_kernels.h"

#include "kernels/common/simple_kernel.h"
#include "runtime/base/status.h"
#include "runtime/op/backward.h"

namespace example {
namespace {

absl::StatusOr<temper::Resolved> Resolve(const temper::NodeContext& context) {
  const float cap = context.Float("cap", 1);
  if (!(cap > 0) || std::isinf(cap))
    return temper::Invalid("cap is ", cap, "; expected a finite number above 0");
  return temper::Resolved{{context.type(0)}, cap};
}

// The reference kernel computes in double, for every element type.
temper::KernelOr PrepareReference(const temper::KernelRequest& request) {
  const double cap = request.params<float>();
  return temper::RealKernel(request, [cap](const temper::RealArgs& args) {
    std::ranges::transform(args.in[0], args.out[0].begin(),
                           [cap](double x) { return cap * std::tanh(x / cap); });
    return absl::OkStatus();
  });
}

temper::KernelOr PrepareFloat(const temper::KernelRequest& request) {
  if (request.output().dtype() != temper::DType::kFloat32)
    return temper::Unsupported("it is not in fp32");
  return temper::SimpleKernel([cap = request.params<float>()](const temper::LaunchArgs& args) {
    std::ranges::transform(args.inputs[0].data<float>(),
                           args.outputs[0].mutable_data<float>().begin(),
                           [cap](float x) { return cap * std::tanh(x / cap); });
    return absl::OkStatus();
  });
}

void Gradient(temper::Backward& g) {
  const temper::Term tanh = g.y() / g.params<float>();
  g.Set(0, g.dy() * (1 - tanh * tanh));
}

}  // namespace

void RegisterSoftCap(temper::Registry& registry) {
  registry.AddOp({kSoftCapOp,
                  {{"X", temper::kFloatTypes}},
                  {{"cap", temper::AttributeKind::kFloat}},
                  Resolve});
  registry.AddReference(kSoftCapOp, PrepareReference);
  registry.AddKernel({kSoftCapOp, "float", temper::KernelTier::kTuned, PrepareFloat});
  registry.AddGradient(kSoftCapOp, {Gradient});
}

}  // namespace example
