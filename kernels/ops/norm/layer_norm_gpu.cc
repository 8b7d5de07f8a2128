#include <array>

#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/backends/gpu/walks.h"
#include "kernels/common/shapes.h"
#include "kernels/ops/norm/layer_norm.h"
#include "kernels/ops/norm/layer_norm_body.h"

namespace temper {
namespace {

KernelOr PrepareGpuLayerNorm(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  if (request.node.output(1) != kNoValue || request.node.output(2) != kNoValue)
    return Unsupported("the statistics are outputs too");
  const auto& p = request.params<LayerNormParams>();
  const Dims& dims = request.type(0).dims();
  const std::array strides = {BroadcastStrides(p.scale, dims.size()),
                              BroadcastStrides(p.bias, dims.size())};
  const auto is_row = [&](const Dims& own) {
    return own.size() == 1 && own[0] == p.row_length && dims.back() == p.row_length;
  };
  const LayerNormBodyParams params = {WalkOver<2>(dims, strides), p.row_length, p.epsilon,
                                      p.centers,
                                      is_row(p.scale) && (!request.has_input(2) || is_row(p.bias))};
  // Each thread works out the row's statistics in double, so many rows get smaller teams.
  const bool has_many_rows = request.type(0).elements() / p.row_length > p.row_length;
  const int lanes = LanesFor(has_many_rows ? (p.row_length + 1) / 2 : p.row_length, request.tuning);
  return SimpleKernel([params, lanes](const LaunchArgs& args) {
    ElementOperands operands = OperandsOf(args, lanes);
    operands.count /= params.row_length;
    return LaunchOn(args, kNormalizeRows, params, operands);
  });
}

}  // namespace

void RegisterLayerNormGpu(Registry& registry) {
  for (const char* op :
       {"InstanceNormalization", "GroupNormalization", "LayerNormalization", "RMSNormalization"})
    AddGpuKernel(registry, op, "gpu", PrepareGpuLayerNorm);
}

}  // namespace temper
