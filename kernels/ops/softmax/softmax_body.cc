#include "kernels/ops/softmax/softmax_body.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void SoftmaxOfRow(const ElementOperands& operands, const SoftmaxBodyParams& p,
                                     int64_t row) {
  const int64_t column = p.inner.TakeRemainder(row);
  const auto offset = [&](int64_t i) { return (row * p.extent + i) * p.inner.value() + column; };
  const auto term = [&](int64_t i) { return LoadFloat(operands.in[0], offset(i)); };
  const Team team(operands);
  const float shift = SoftmaxShift(team, p.extent, term);
  const double sum = team.Sum(p.extent, [&](int64_t i) { return expf(term(i) - shift); });
  const auto scale = static_cast<float>(p.gives_logarithms ? log(sum) : sum);
  team.ForEach(p.extent, [&](int64_t i) {
    const float x = term(i) - shift;
    StoreFloat(operands.out[0], offset(i), p.gives_logarithms ? x - scale : expf(x) / scale);
  });
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kSoftmaxRows, SoftmaxBodyParams, SoftmaxOfRow)

}  // namespace temper
