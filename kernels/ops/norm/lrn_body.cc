#include "kernels/ops/norm/lrn_body.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void LrnElement(const ElementOperands& operands, const LrnParams& p,
                                   int64_t index) {
  const int64_t channel = index / p.inner % p.channels;
  const int64_t below = std::min((p.size - 1) / 2, channel);
  const int64_t above = std::min(p.size / 2, p.channels - 1 - channel);
  double squares = 0;
  for (int64_t distance = -below; distance <= above; ++distance) {
    const double neighbor = LoadFloat(operands.in[0], index + distance * p.inner);
    squares += neighbor * neighbor;
  }
  const double divisor = pow(p.bias + p.alpha / static_cast<double>(p.size) * squares, p.beta);
  StoreFloat(operands.out[0], index,
             static_cast<float>(LoadFloat(operands.in[0], index) / divisor));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kLrnElements, LrnParams, LrnElement)

}  // namespace temper
