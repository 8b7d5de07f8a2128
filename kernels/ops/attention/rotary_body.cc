#include "kernels/ops/attention/rotary_body.h"

namespace temper {
namespace {

// Each product is rounded, as the Mul node that it stands for would be. nvcc would otherwise fuse
// it with the sum.
TEMPER_HOST_DEVICE float RoundedProduct(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}

TEMPER_HOST_DEVICE void RotateElement(const ElementOperands& operands, const RotaryBodyParams& p,
                                      int64_t index) {
  int64_t at[3] = {};
  p.walk.Locate(index, at);
  const float x = LoadFloat(operands.in[0], index);
  const float partner = at[2] == 1 ? LoadFloat(operands.in[0], index - p.half)
                                   : -LoadFloat(operands.in[0], index + p.half);
  StoreFloat(operands.out[0], index,
             RoundedProduct(x, LoadFloat(operands.in[1], at[0])) +
                 RoundedProduct(partner, LoadFloat(operands.in[2], at[1])));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kRotateElements, RotaryBodyParams, RotateElement)

}  // namespace temper
