#include "kernels/ops/matmul/matmul_body.h"

#include "runtime/gpu/team.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void MatMulElement(const ElementOperands& operands, const MatMulBodyParams& p,
                                      int64_t index) {
  int64_t offsets[3] = {};
  p.walk.Locate(index, offsets);
  const Team team(operands);
  const double sum = team.Sum(p.depth, [&](int64_t term) {
    int64_t at[2] = {offsets[0], offsets[1]};
    p.terms.Locate(term, at);
    const double a = LoadFloat(operands.in[0], at[0]);
    return operands.in[1].data != nullptr ? a * LoadFloat(operands.in[1], at[1]) : a;
  });
  if (!team.leads()) return;
  const double c = p.beta != 0 ? LoadFloat(operands.in[2], offsets[2]) : 0;
  StoreFloat(operands.out[0], index, static_cast<float>(p.alpha * sum + p.beta * c));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kMatMulElements, MatMulBodyParams, MatMulElement)

}  // namespace temper
