#include "kernels/ops/elementwise/binary_body.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE float PairOf(BinaryBodyParams::Function function, float a, float b) {
  using Function = BinaryBodyParams::Function;
  switch (function) {
    case Function::kMin:
      return IsNanFloat(b) || b < a ? b : a;
    case Function::kMax:
      return IsNanFloat(b) || a < b ? b : a;
    case Function::kMean:
      return a + b;
    case Function::kPow:
      return powf(a, b);
    case Function::kPRelu:
      return a < 0 ? a * b : a;
    case Function::kEqual:
      return static_cast<float>(a == b);
    case Function::kLess:
      return static_cast<float>(a < b);
    case Function::kLessOrEqual:
      return static_cast<float>(a <= b);
    case Function::kGreater:
      return static_cast<float>(a > b);
    default:
      return static_cast<float>(a >= b);
  }
}

TEMPER_HOST_DEVICE void CombineElement(const ElementOperands& operands,
                                       const BinaryBodyParams& params, int64_t index) {
  int64_t offsets[kMaxElementInputs] = {};
  params.walk.Locate(index, offsets);
  if (params.function == BinaryBodyParams::Function::kWhere) {
    const int chosen = ElementAt<uint8_t>(operands.in[0], offsets[0]) != 0 ? 1 : 2;
    return MoveElements(operands.in[chosen], offsets[chosen], operands.out[0], index);
  }
  if (params.function > BinaryBodyParams::Function::kWhere) {
    const int count = ElementAt<uint8_t>(operands.in[0], offsets[0]) +
                      ElementAt<uint8_t>(operands.in[1], offsets[1]);
    const bool holds = count == 2
                           ? params.function != BinaryBodyParams::Function::kXor
                           : count == 1 && params.function != BinaryBodyParams::Function::kAnd;
    ElementAt<uint8_t>(operands.out[0], index) = holds ? 1 : 0;
    return;
  }
  float value = LoadFloat(operands.in[0], offsets[0]);
  for (int i = 1; i < params.inputs; ++i)
    value = PairOf(params.function, value, LoadFloat(operands.in[i], offsets[i]));
  if (params.function == BinaryBodyParams::Function::kMean)
    value /= static_cast<float>(params.inputs);
  if (operands.out[0].format == GpuArray::Format::kOther) {
    ElementAt<uint8_t>(operands.out[0], index) = static_cast<uint8_t>(value);
  } else {
    StoreFloat(operands.out[0], index, value);
  }
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kCombineElements, BinaryBodyParams, CombineElement)

}  // namespace temper
