#include "kernels/ops/batch_moments/batch_moments_body.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void ChannelMomentsElement(const ElementOperands& operands,
                                              const ChannelMomentsBodyParams& p, int64_t channel) {
  const auto at = [&](int64_t i) -> double {
    return LoadFloat(operands.in[0],
                     (i / p.inner * operands.count + channel) * p.inner + i % p.inner);
  };
  double sum = 0, squares = 0;
  for (int64_t i = 0; i < p.count; ++i) sum += at(i);
  const double mean = sum / static_cast<double>(p.count);
  for (int64_t i = 0; i < p.count; ++i) squares += (at(i) - mean) * (at(i) - mean);
  StoreFloat(operands.out[0], channel, static_cast<float>(mean));
  StoreFloat(operands.out[1], channel, static_cast<float>(squares / static_cast<double>(p.count)));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kChannelMomentsElements, ChannelMomentsBodyParams, ChannelMomentsElement)

}  // namespace temper
