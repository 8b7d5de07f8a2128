#include "kernels/ops/training/dropout_body.h"

#include "runtime/base/mix.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void DropElement(const ElementOperands& operands, const DropoutBodyParams& p,
                                    int64_t index) {
  const bool kept = static_cast<double>(Mix(p.key, index) >> 11) * 0x1p-53 >= p.ratio;
  const double y = kept ? LoadFloat(operands.in[0], index) / (1 - p.ratio) : 0;
  StoreFloat(operands.out[0], index, static_cast<float>(y));
  if (operands.out[1].data != nullptr) ElementAt<uint8_t>(operands.out[1], index) = kept ? 1 : 0;
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kDropElements, DropoutBodyParams, DropElement)

}  // namespace temper
