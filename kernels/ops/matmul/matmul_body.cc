#include "kernels/ops/matmul/matmul_body.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void MatMulElement(const ElementOperands& operands, const MatMulBodyParams& p,
                                      int64_t index) {
  int64_t offsets[3] = {};
  p.walk.Locate(index, offsets);
  double sum = 0;
  for (int64_t term = 0; term < p.depth; ++term) {
    const double a = LoadFloat(operands.in[0], offsets[0] + term * p.a_step);
    sum += a * LoadFloat(operands.in[1], offsets[1] + term * p.b_step);
  }
  const double c = p.beta != 0 ? LoadFloat(operands.in[2], offsets[2]) : 0;
  StoreFloat(operands.out[0], index, static_cast<float>(p.alpha * sum + p.beta * c));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kMatMulElements, MatMulBodyParams, MatMulElement)

}  // namespace temper
