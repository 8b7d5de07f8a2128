#include "kernels/ops/norm/batch_norm_body.h"

namespace temper {
namespace {

// The mean is subtracted first, so an input that equals it gives exactly the bias.
TEMPER_HOST_DEVICE void BatchNormElement(const ElementOperands& operands,
                                         const BatchNormBodyParams& p, int64_t index) {
  int64_t outer = p.inner.Quotient(index);
  const int64_t channel = p.channels.TakeRemainder(outer);
  const double x = LoadFloat(operands.in[0], index);
  const double scale = LoadFloat(operands.in[1], channel);
  const double bias = LoadFloat(operands.in[2], channel);
  const double mean = LoadFloat(operands.in[3], channel);
  const double deviation = sqrt(LoadFloat(operands.in[4], channel) + p.epsilon);
  StoreFloat(operands.out[0], index, static_cast<float>((x - mean) / deviation * scale + bias));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kBatchNormElements, BatchNormBodyParams, BatchNormElement)

}  // namespace temper
