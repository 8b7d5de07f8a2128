#include "kernels/backends/gpu/map_body.h"

#include <cmath>

namespace temper {
namespace {

TEMPER_HOST_DEVICE float Combined(MapFormula::Combine combine, float a, float b) {
  if (combine == MapFormula::Combine::kAdd) return a + b;
  if (combine == MapFormula::Combine::kSub) return a - b;
  return combine == MapFormula::Combine::kMul ? a * b : a / b;
}

// Applies the activation. A NaN stays NaN.
TEMPER_HOST_DEVICE float Finished(const MapFormula& formula, float x) {
  switch (formula.finish) {
    case MapFormula::Finish::kNone:
      break;
    case MapFormula::Finish::kRelu:
      return x < 0 ? 0 : x;
    case MapFormula::Finish::kClip:
      if (x < formula.low) return formula.low;
      return x > formula.high ? formula.high : x;
    case MapFormula::Finish::kTanh:
      return tanhf(x);
    case MapFormula::Finish::kSigmoid:
      return 1 / (1 + expf(-x));
    case MapFormula::Finish::kGelu:
      return GeluOf(x);
  }
  return x;
}

template <int kWidth>
TEMPER_HOST_DEVICE void MapNeighbors(const ElementOperands& operands, const MapParams& params,
                                     int64_t index) {
  int64_t offsets[kMaxMapInputs] = {};
  params.walk.Locate(index, offsets);
  // All loads come first, so that the GPU waits for them together.
  Neighbors<float, kWidth> terms[kMaxMapInputs] = {};
  for (int input = 0; input < kMaxMapInputs; ++input) {
    if (operands.in[input].data == nullptr) continue;
    if (params.walk.strides[input][0] != 0) {
      terms[input] = LoadFloats<kWidth>(operands.in[input], offsets[input]);
    } else {
      const float shared = LoadFloat(operands.in[input], offsets[input]);
      for (float& term : terms[input].at) term = shared;
    }
  }
  const MapFormula& formula = params.formula;
  Neighbors<float, kWidth> results = terms[0];
  for (float& result : results.at) result *= formula.factors[0];
  for (int input = 1; input < kMaxMapInputs; ++input) {
    for (int i = 0; i < kWidth && operands.in[input].data != nullptr; ++i)
      results.at[i] =
          Combined(formula.combine, results.at[i], terms[input].at[i] * formula.factors[input]);
  }
  for (float& result : results.at) result = Finished(formula, result);
  StoreFloats(operands.out[0], index * kWidth, results);
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kMapElements, MapParams, MapNeighbors<1>)
TEMPER_ELEMENT_KERNEL(kMapQuads, MapParams, MapNeighbors<kQuad>)

}  // namespace temper
