#include <cmath>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/norm/lp_norm.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

// A row of zeros stays zero.
void DivideByNorm(const LpNormParams& p, const RealArgs& args, int64_t row) {
  double norm = 0;
  for (int64_t i = 0; i < p.extent; ++i) {
    const double x = args.in[0][p.At(row, i)];
    // hypot would let an infinity hide a NaN.
    norm =
        p.power == 1 || std::isnan(norm + std::abs(x)) ? norm + std::abs(x) : std::hypot(norm, x);
  }
  for (int64_t i = 0; norm != 0 && i < p.extent; ++i)
    args.out[0][p.At(row, i)] = args.in[0][p.At(row, i)] / norm;
}

KernelOr PrepareLpNorm(const KernelRequest& request) {
  return RealKernel(request, [p = request.params<LpNormParams>()](const RealArgs& args) {
    for (int64_t row = 0; row < p.rows(); ++row) DivideByNorm(p, args, row);
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterLpNormRef(Registry& registry) {
  registry.AddReference("LpNormalization", PrepareLpNorm);
}

}  // namespace temper
