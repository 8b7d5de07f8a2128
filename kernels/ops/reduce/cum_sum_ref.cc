#include "kernels/common/simple_kernel.h"
#include "kernels/ops/reduce/cum_sum.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

KernelOr PrepareCumSum(const KernelRequest& request) {
  return NumericKernel(
      request, [p = request.params<CumSumParams>()]<typename Wide>(const WideArgs<Wide>& args) {
        for (int64_t row = 0; row < p.rows(); ++row) {
          Wide sum = 0;
          for (int64_t i = 0; i < p.extent; ++i) {
            const int64_t at = p.At(row, p.reverse ? p.extent - 1 - i : i);
            args.out[0][at] = p.exclusive ? sum : sum + args.in[0][at];
            sum += args.in[0][at];
          }
        }
        return absl::OkStatus();
      });
}

}  // namespace

void RegisterCumSumRef(Registry& registry) { registry.AddReference("CumSum", PrepareCumSum); }

}  // namespace temper
