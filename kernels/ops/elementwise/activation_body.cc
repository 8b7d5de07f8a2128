#include "kernels/ops/elementwise/activation_body.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void ActivationBackwardElement(const ElementOperands& operands,
                                                  const ActivationSlope& slope, int64_t index) {
  const float y = LoadFloat(operands.in[0], index);
  float gradient = LoadFloat(operands.in[1], index);
  if (slope == ActivationSlope::kRelu) gradient = y > 0 ? gradient : 0;
  if (slope == ActivationSlope::kClip)
    gradient = y > LoadFloat(operands.in[2], 0) && y < LoadFloat(operands.in[3], 0) ? gradient : 0;
  if (slope == ActivationSlope::kTanh) gradient *= 1 - y * y;
  if (slope == ActivationSlope::kSigmoid) gradient *= y * (1 - y);
  StoreFloat(operands.out[0], index, gradient);
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kActivationBackwardElements, ActivationSlope, ActivationBackwardElement)

}  // namespace temper
