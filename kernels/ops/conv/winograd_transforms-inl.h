// The three transforms of winograd.h. Highway includes this once for each target.
#if defined(TEMPER_KERNELS_OPS_CONV_WINOGRAD_TRANSFORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TEMPER_KERNELS_OPS_CONV_WINOGRAD_TRANSFORMS_INL_H
#undef TEMPER_KERNELS_OPS_CONV_WINOGRAD_TRANSFORMS_INL_H
#else
#define TEMPER_KERNELS_OPS_CONV_WINOGRAD_TRANSFORMS_INL_H
#endif

#include "kernels/backends/highway/floats-inl.h"
#include "kernels/ops/conv/winograd.h"

HWY_BEFORE_NAMESPACE();
namespace temper::HWY_NAMESPACE {

// Each transform works along one axis, on vectors that lie `from_step` and `to_step` floats apart.

HWY_INLINE void TransformFilter(const float* from, int64_t from_step, float* to, int64_t to_step) {
  using winograd::kFar, winograd::kFar2, winograd::kNear, winograd::kNear2;
  const Floats g0 = hn::LoadU(kFloats, from), g1 = hn::LoadU(kFloats, from + from_step),
               g2 = hn::LoadU(kFloats, from + 2 * from_step);
  const Floats near = hn::MulAdd(All(kNear2), g2, g0), far = hn::MulAdd(All(kFar2), g2, g0);
  const Floats near_scale = All(1 / (2 * kNear2 * (kNear2 - kFar2)));
  const Floats far_scale = All(1 / (2 * kFar2 * (kFar2 - kNear2)));
  hn::StoreU(g0 * All(1 / (kNear2 * kFar2)), kFloats, to);
  hn::StoreU(hn::MulAdd(All(kNear), g1, near) * near_scale, kFloats, to + to_step);
  hn::StoreU(hn::NegMulAdd(All(kNear), g1, near) * near_scale, kFloats, to + 2 * to_step);
  hn::StoreU(hn::MulAdd(All(kFar), g1, far) * far_scale, kFloats, to + 3 * to_step);
  hn::StoreU(hn::NegMulAdd(All(kFar), g1, far) * far_scale, kFloats, to + 4 * to_step);
  hn::StoreU(g2, kFloats, to + 5 * to_step);
}

HWY_INLINE void TransformPatch(const float* from, int64_t from_step, float* to, int64_t to_step) {
  using winograd::kFar, winograd::kFar2, winograd::kNear, winograd::kNear2;
  const Floats d0 = hn::LoadU(kFloats, from), d1 = hn::LoadU(kFloats, from + from_step),
               d2 = hn::LoadU(kFloats, from + 2 * from_step),
               d3 = hn::LoadU(kFloats, from + 3 * from_step),
               d4 = hn::LoadU(kFloats, from + 4 * from_step),
               d5 = hn::LoadU(kFloats, from + 5 * from_step);
  const Floats product = All(kNear2 * kFar2), sum = All(kNear2 + kFar2);
  const Floats near_even = hn::NegMulAdd(All(kFar2), d2, d4);
  const Floats near_odd = hn::NegMulAdd(All(kFar2), d1, d3);
  const Floats far_even = hn::NegMulAdd(All(kNear2), d2, d4);
  const Floats far_odd = hn::NegMulAdd(All(kNear2), d1, d3);
  hn::StoreU(hn::MulAdd(product, d0, hn::NegMulAdd(sum, d2, d4)), kFloats, to);
  hn::StoreU(hn::MulAdd(All(kNear), near_odd, near_even), kFloats, to + to_step);
  hn::StoreU(hn::NegMulAdd(All(kNear), near_odd, near_even), kFloats, to + 2 * to_step);
  hn::StoreU(hn::MulAdd(All(kFar), far_odd, far_even), kFloats, to + 3 * to_step);
  hn::StoreU(hn::NegMulAdd(All(kFar), far_odd, far_even), kFloats, to + 4 * to_step);
  hn::StoreU(hn::MulAdd(product, d1, hn::NegMulAdd(sum, d3, d5)), kFloats, to + 5 * to_step);
}

HWY_INLINE void TransformProducts(const float* from, int64_t from_step, float* to,
                                  int64_t to_step) {
  using winograd::kFar, winograd::kFar2, winograd::kFar3;
  using winograd::kNear, winograd::kNear2, winograd::kNear3;
  const Floats m0 = hn::LoadU(kFloats, from), m1 = hn::LoadU(kFloats, from + from_step),
               m2 = hn::LoadU(kFloats, from + 2 * from_step),
               m3 = hn::LoadU(kFloats, from + 3 * from_step),
               m4 = hn::LoadU(kFloats, from + 4 * from_step),
               m5 = hn::LoadU(kFloats, from + 5 * from_step);
  const Floats near_even = m1 + m2, near_odd = m1 - m2, far_even = m3 + m4, far_odd = m3 - m4;
  hn::StoreU(m0 + near_even + far_even, kFloats, to);
  hn::StoreU(hn::MulAdd(All(kNear), near_odd, All(kFar) * far_odd), kFloats, to + to_step);
  hn::StoreU(hn::MulAdd(All(kNear2), near_even, All(kFar2) * far_even), kFloats, to + 2 * to_step);
  hn::StoreU(hn::MulAdd(All(kNear3), near_odd, hn::MulAdd(All(kFar3), far_odd, m5)), kFloats,
             to + 3 * to_step);
}

}  // namespace temper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
