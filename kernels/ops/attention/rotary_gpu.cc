#include <array>

#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/backends/gpu/walks.h"
#include "kernels/ops/attention/rotary.h"
#include "kernels/ops/attention/rotary_body.h"

namespace temper {
namespace {

KernelOr PrepareGpuRotary(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& p = request.params<RotaryParams>();
  Dims dims = p.rows;
  dims.insert(dims.end(), {2, p.half});
  if (dims.size() > kMaxRank) return Unsupported("the walk needs more than ", kMaxRank, " axes");
  const auto strides_of = [&](const RotaryParams::Table& table) {
    Dims strides(table.strides.begin(), table.strides.begin() + std::ssize(p.rows));
    strides.insert(strides.end(), {table.second_half, 1});
    return strides;
  };
  const std::array strides = {strides_of(p.cosines), strides_of(p.sines),
                              PositionOn(p.rows.size(), dims.size())};
  return SimpleKernel(
      [params = RotaryBodyParams{WalkOver<3>(dims, strides), p.half}](const LaunchArgs& args) {
        return LaunchOn(args, kRotateElements, params, OperandsOf(args));
      });
}

}  // namespace

void RegisterRotaryGpu(Registry& registry) {
  AddGpuKernel(registry, kRotaryOp, "gpu", PrepareGpuRotary);
}

}  // namespace temper
