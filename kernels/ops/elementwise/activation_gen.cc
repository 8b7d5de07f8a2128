#include "kernels/ops/elementwise/activation.h"
#include "kernels/testing/generator.h"
#include "kernels/testing/partner_draft.h"

namespace temper {
namespace {

bool DrawClip(NodeDraft& draft) {
  draft.AddSubject();
  for (const bool is_min : {true, false}) {
    // The ranges overlap, so min is sometimes above max.
    const double bound = is_min ? draft.random.OneOf({0.0, 0.0, -1.0, -0.3, 2.0})
                                : draft.random.OneOf({6.0, 6.0, 1.0, 0.4, 3.0});
    const bool given = !draft.random.OneIn(5);
    if (draft.opset < 11) {
      if (given) draft.Set(is_min ? "min" : "max", static_cast<float>(bound));
    } else if (given) {
      draft.AddLiteral(SmallTensor(draft.subject.dtype(), {}, {bound}));
    } else if (is_min) {
      draft.AddAbsent();
    }
  }
  return true;
}

// Polynomial approximations are good to a few units in the last place.
ErrorBound BoundTanh(const BoundRequest& /*request*/) { return {.roundings = 8}; }

// Without fused multiply-add, reducing exp's argument rounds it once.
ErrorBound BoundSigmoid(const BoundRequest& request) {
  return BoundExponential(request.output, 8, 1);
}

// The derivative lies between 0 and 1, and its absolute error is no more than that of rounding 1.
ErrorBound BoundBackward(const BoundRequest& request) {
  const auto kind = request.params<Activation::Kind>();
  if (kind == Activation::Kind::kRelu || kind == Activation::Kind::kClip) return {};
  return {3, FiniteMagnitudes(request.inputs[1])};
}

}  // namespace

void RegisterActivationGen(Generators& generators) {
  generators.push_back({.op = kActivationBackwardOp, .bound = BoundBackward, .frequency = 0});
  generators.push_back({.op = "Relu", .draw = DrawAlone, .compares_values = true, .frequency = 8});
  generators.push_back({.op = "Clip", .draw = DrawClip, .compares_values = true});
  generators.push_back({.op = "Tanh", .draw = DrawAlone, .bound = BoundTanh});
  generators.push_back({.op = "Sigmoid", .draw = DrawAlone, .bound = BoundSigmoid});
}

}  // namespace temper
