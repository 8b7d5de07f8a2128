#include "kernels/ops/elementwise/activation.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

absl::StatusOr<Resolved> ResolveBackward(const NodeContext& context) {
  return Resolved{{context.type(0)}, static_cast<Activation::Kind>(context.Int("kind"))};
}

void ActivationGradient(Backward& g) {
  const Activation& base = g.params<ActivationParams>().base;
  std::vector<Term> operands = {g.y(), g.dy()};
  if (base.kind == Activation::Kind::kClip) {
    const Term low = g.has_input(1) ? g.Reshape(g.x(1), {}) : g.Number(g.y(), base.low);
    const Term high = g.has_input(2) ? g.Reshape(g.x(2), {}) : g.Number(g.y(), base.high);
    operands.insert(operands.end(), {low, high});
    // The bounds are scalars, so their gradients are sums over all axes.
    const Dims all_axes(g.type(0).rank(), 1);
    // A bound gets the gradient of the outputs that equal it. Where min equals max, only max does.
    if (g.wants(1))
      g.SetBroadcast(1, OnlyWhere(g.y() < high, OnlyWhere(g.Op("Equal", {g.y(), low}), g.dy())),
                     all_axes);
    if (g.wants(2)) g.SetBroadcast(2, OnlyWhere(g.Op("Equal", {g.y(), high}), g.dy()), all_axes);
  }
  g.Set(0, g.Op(kActivationBackwardOp, operands, {{"kind", static_cast<int64_t>(base.kind)}}));
}

}  // namespace

void RegisterActivationGrad(Registry& registry) {
  // No model can use this internal operator, so its attribute "kind" need not be listed.
  registry.AddOp({kActivationBackwardOp,
                  {{"Y", kFloatTypes},
                   {"dY"},
                   {"min", {}, Presence::kOptional},
                   {"max", {}, Presence::kOptional}},
                  {},
                  ResolveBackward});
  for (const char* op : {"Relu", "Clip", "Tanh", "Sigmoid"})
    registry.AddGradient(op, {ActivationGradient});
}

}  // namespace temper
