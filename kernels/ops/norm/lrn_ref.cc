#include <algorithm>
#include <cmath>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/norm/lrn.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

KernelOr PrepareLrn(const KernelRequest& request) {
  return RealKernel(request, [p = request.params<LrnParams>()](const RealArgs& args) {
    const std::span<const double> x = args.in[0];
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const int64_t channel = i / p.inner % p.channels;
      const int64_t last = std::min(channel + p.size / 2, p.channels - 1);
      double squares = 0;
      for (int64_t c = std::max<int64_t>(channel - (p.size - 1) / 2, 0); c <= last; ++c) {
        const double neighbor = x[i + (c - channel) * p.inner];
        squares += neighbor * neighbor;
      }
      args.out[0][i] =
          x[i] / std::pow(p.bias + p.alpha / static_cast<double>(p.size) * squares, p.beta);
    }
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterLrnRef(Registry& registry) { registry.AddReference("LRN", PrepareLrn); }

}  // namespace temper
