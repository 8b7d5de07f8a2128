#include "kernels/ops/norm/layer_norm_body.h"

#include "kernels/ops/norm/moments_body.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void NormalizeRowOnGpu(const ElementOperands& operands,
                                          const LayerNormBodyParams& p, int64_t row) {
  const int64_t first = row * p.row_length;
  const auto x = [&](int64_t i) { return LoadFloat(operands.in[0], first + i); };
  const Team team(operands);
  const Moments moments(p.centers ? x(0) : 0);
  SumPair sums = SumPair::Of(team, p.row_length, [&](int64_t i) { return moments.TermOf(x(i)); });
  if (!p.centers) sums.first = 0;
  const double mean = moments.Mean(sums, p.row_length);
  const double inverse = 1 / sqrt(Moments::Variance(sums, p.row_length) + p.epsilon);
  team.ForEach(p.row_length, [&](int64_t i) {
    int64_t offsets[2] = {i, i};
    if (!p.has_row_weights) {
      offsets[0] = offsets[1] = 0;
      p.walk.Locate(first + i, offsets);
    }
    const float bias = operands.in[2].data != nullptr ? LoadFloat(operands.in[2], offsets[1]) : 0;
    const double y = (x(i) - mean) * inverse * LoadFloat(operands.in[1], offsets[0]) + bias;
    StoreFloat(operands.out[0], first + i, static_cast<float>(y));
  });
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kNormalizeRows, LayerNormBodyParams, NormalizeRowOnGpu)

}  // namespace temper
