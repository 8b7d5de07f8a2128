#include <cmath>

#include "kernels/common/mean.h"
#include "kernels/common/shapes.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/norm/layer_norm.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

KernelOr PrepareLayerNorm(const KernelRequest& request) {
  return RealKernel(request, [p = request.params<LayerNormParams>(), dims = request.type(0).dims(),
                              shifts = request.has_input(2)](const RealArgs& args) {
    StridedCursor scale(dims, BroadcastStrides(p.scale, dims.size()));
    StridedCursor bias(dims, BroadcastStrides(p.bias, dims.size()));
    const auto length = static_cast<double>(p.row_length);
    for (int64_t row = 0; row * p.row_length < std::ssize(args.in[0]); ++row) {
      const std::span<const double> x = args.in[0].subspan(row * p.row_length, p.row_length);
      const double mean = p.centers ? MeanOf(p.row_length, [&](int64_t i) { return x[i]; }) : 0;
      double squares = 0;
      for (const double value : x) squares += (value - mean) * (value - mean);
      const double inverse = 1 / std::sqrt(squares / length + p.epsilon);
      if (args.wants(1)) args.out[1][row] = mean;
      if (args.wants(2)) args.out[2][row] = inverse;
      for (int64_t i = 0; i < p.row_length; ++i, scale.Next(), bias.Next()) {
        args.out[0][row * p.row_length + i] = (x[i] - mean) * inverse * args.in[1][scale.offset()] +
                                              (shifts ? args.in[2][bias.offset()] : 0);
      }
    }
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterLayerNormRef(Registry& registry) {
  for (const char* op :
       {"InstanceNormalization", "GroupNormalization", "LayerNormalization", "RMSNormalization"})
    registry.AddReference(op, PrepareLayerNorm);
}

}  // namespace temper
