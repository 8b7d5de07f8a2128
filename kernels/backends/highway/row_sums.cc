#include "kernels/backends/highway/row_sums.h"

#include "kernels/backends/highway/float_kernel.h"
#include "kernels/backends/highway/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/backends/highway/row_sums.cc"
#include "hwy/foreach_target.h"

#include "kernels/backends/highway/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace temper::HWY_NAMESPACE {
namespace {

double SumRow(const float* x, int64_t count) {
  WideFloats sum;
  for (int64_t i = 0; i < count; i += kLanes) sum = sum + WideFloats(LoadUpTo(x + i, count - i));
  return sum.Total();
}

}  // namespace
}  // namespace temper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace temper {

KernelOr RowSumKernel(const KernelRequest& request, int64_t terms, double divisor) {
  return FloatKernel(request, [=, sum = TEMPER_VECTOR_CODE(SumRow)](const FloatArgs& args) {
    const std::span<float> y = args.out[0];
    args.pool.ParallelRanges(
        std::ssize(y), terms * int64_t{sizeof(float)}, [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row)
            y[row] = static_cast<float>(sum(&args.in[0][row * terms], terms) / divisor);
        });
  });
}

}  // namespace temper
#endif
