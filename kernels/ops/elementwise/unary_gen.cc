#include "kernels/testing/generator.h"
#include "kernels/testing/partner_draft.h"

namespace temper {
namespace {

void DrawFactor(NodeDraft& draft, const char* name) {
  if (draft.random.OneIn(2)) draft.Set(name, draft.random.OneOf({0.1F, 0.5F, 1.0F, 2.5F}));
}

bool DrawWithAlpha(NodeDraft& draft) {
  DrawFactor(draft, "alpha");
  return DrawAlone(draft);
}

bool DrawSelu(NodeDraft& draft) {
  DrawFactor(draft, "gamma");
  return DrawWithAlpha(draft);
}

bool DrawHardSigmoid(NodeDraft& draft) {
  DrawFactor(draft, "beta");
  return DrawWithAlpha(draft);
}

bool DrawShrink(NodeDraft& draft) {
  DrawFactor(draft, "lambd");
  // ONNX does not say what a fraction or an overflow does to an integer.
  if (IsFloat(draft.subject.dtype())) DrawFactor(draft, "bias");
  return DrawAlone(draft);
}

bool DrawGelu(NodeDraft& draft) {
  draft.SetOrDefault<std::string>("approximate", draft.random.OneOf({"none", "tanh"}), "none");
  return DrawAlone(draft);
}

bool DrawIsInf(NodeDraft& draft) {
  draft.Flag("detect_negative", 3, true);
  draft.Flag("detect_positive", 3, true);
  return DrawAlone(draft);
}

// Approximations are good to a few units in the last place.
ErrorBound BoundFunction(const BoundRequest& /*request*/) { return {.roundings = 8}; }

// A kernel computes the product of half-precision values in fp32, which rounds it once more.
ErrorBound BoundProduct(const BoundRequest& /*request*/) { return {.roundings = 1}; }

ErrorBound BoundExp(const BoundRequest& request) { return BoundExponential(request.output, 8, 1); }

// These operators add a function of the input to 1, so near zero the error is relative to the terms
// of that sum. Far from zero each is constant or linear, so the error stops growing with the input.
ErrorBound BoundSumWithOne(const BoundRequest& request) {
  constexpr double kSaturated = 8;
  ErrorBound bound{8, FiniteMagnitudes(request.output)};
  const std::vector<double> x = FiniteMagnitudes(request.inputs[0]);
  for (size_t i = 0; i < x.size(); ++i) bound.magnitudes[i] += 1 + std::min(x[i], kSaturated);
  return bound;
}

}  // namespace

void RegisterUnaryGen(Generators& generators) {
  for (const char* op : {"Abs", "Neg", "Sign", "Ceil", "Floor", "Round", "Reciprocal", "Sqrt",
                         "Not", "BitwiseNot", "IsNaN"})
    generators.push_back({.op = op, .draw = DrawAlone, .frequency = 1});
  for (const char* op : {"Log", "Erf", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh",
                         "Asinh", "Acosh", "Atanh", "Softsign"})
    generators.push_back({.op = op, .draw = DrawAlone, .bound = BoundFunction, .frequency = 1});
  for (const char* op : {"HardSwish", "Softplus", "Mish"})
    generators.push_back({.op = op, .draw = DrawAlone, .bound = BoundSumWithOne, .frequency = 1});
  for (const char* op : {"Elu", "Celu", "Swish"})
    generators.push_back(
        {.op = op, .draw = DrawWithAlpha, .bound = BoundSumWithOne, .frequency = 1});
  generators.push_back(
      {.op = "LeakyRelu", .draw = DrawWithAlpha, .bound = BoundProduct, .frequency = 1});
  generators.push_back(
      {.op = "ThresholdedRelu", .draw = DrawWithAlpha, .compares_values = true, .frequency = 1});
  generators.push_back({.op = "Exp", .draw = DrawAlone, .bound = BoundExp, .frequency = 1});
  generators.push_back({.op = "Selu", .draw = DrawSelu, .bound = BoundSumWithOne, .frequency = 1});
  generators.push_back(
      {.op = "HardSigmoid", .draw = DrawHardSigmoid, .bound = BoundSumWithOne, .frequency = 1});
  generators.push_back({.op = "Gelu", .draw = DrawGelu, .bound = BoundSumWithOne, .frequency = 1});
  generators.push_back({.op = "Shrink", .draw = DrawShrink, .frequency = 1});
  generators.push_back({.op = "IsInf", .draw = DrawIsInf, .frequency = 1});
}

}  // namespace temper
