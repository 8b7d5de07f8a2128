#include "kernels/ops/elementwise/flags_body.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void ApplyToFlag(const ElementOperands& operands, const FlagFunction& function,
                                    int64_t index) {
  if (function == FlagFunction::kToFloat)
    return StoreFloat(operands.out[0], index, ElementAt<uint8_t>(operands.in[0], index));
  const bool holds = function == FlagFunction::kNot ? ElementAt<uint8_t>(operands.in[0], index) == 0
                                                    : IsNanFloat(LoadFloat(operands.in[0], index));
  ElementAt<uint8_t>(operands.out[0], index) = holds ? 1 : 0;
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kApplyToFlags, FlagFunction, ApplyToFlag)

}  // namespace temper
