#include "kernels/backends/gpu/map_body.h"

#include <cmath>

namespace temper {
namespace {

TEMPER_HOST_DEVICE float Combined(MapParams::Combine combine, float a, float b) {
  if (combine == MapParams::Combine::kAdd) return a + b;
  if (combine == MapParams::Combine::kSub) return a - b;
  return combine == MapParams::Combine::kMul ? a * b : a / b;
}

// Applies the activation. A NaN stays NaN.
TEMPER_HOST_DEVICE float Finished(const MapParams& params, float x) {
  switch (params.finish) {
    case MapParams::Finish::kNone:
      break;
    case MapParams::Finish::kRelu:
      return x < 0 ? 0 : x;
    case MapParams::Finish::kClip:
      if (x < params.low) return params.low;
      return x > params.high ? params.high : x;
    case MapParams::Finish::kTanh:
      return tanhf(x);
    case MapParams::Finish::kSigmoid:
      return 1 / (1 + expf(-x));
    case MapParams::Finish::kGelu:
      return GeluOf(x);
  }
  return x;
}

TEMPER_HOST_DEVICE void MapElement(const ElementOperands& operands, const MapParams& params,
                                   int64_t index) {
  int64_t offsets[kMaxElementInputs] = {};
  params.walk.Locate(index, offsets);
  float value = LoadFloat(operands.in[0], offsets[0]);
  for (int i = 1; i < kMaxElementInputs && operands.in[i].data != nullptr; ++i)
    value = Combined(params.combine, value, LoadFloat(operands.in[i], offsets[i]));
  StoreFloat(operands.out[0], index, Finished(params, value));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kMapElements, MapParams, MapElement)

}  // namespace temper
