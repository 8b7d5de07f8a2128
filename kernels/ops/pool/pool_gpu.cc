#include "kernels/gpu/gpu_kernel.h"
#include "kernels/ops/pool/pool.h"
#include "kernels/ops/pool/pool_body.h"

// For what cuDNN lacks: indices, dilations, and padding that differs between the two ends.
namespace temper {
namespace {

KernelOr PreparePool(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& pool = request.params<PoolParams>();
  if (pool.window.size() > kMaxSpatialRank)
    return Unsupported("there are ", pool.window.size(), " spatial axes");
  if (HasEmptyWindow(pool.window)) return Unsupported("a window holds only padding");
  Window window = pool.window;
  window.insert(window.begin(), kMaxSpatialRank - window.size(), {});
  const auto axis = [&](size_t index) -> PoolBodyParams::Axis {
    const WindowAxis& a = window[index];
    return {a.input, a.output, a.kernel, a.stride, a.dilation, a.pad_begin, a.pad_end};
  };
  const PoolBodyParams params{axis(0), axis(1), axis(2), pool.count_padding, pool.column_major};
  const auto* kernel = request.node.op == "MaxPool" ? &kMaxPoolElements : &kAveragePoolElements;
  if (request.node.op == kMaxPoolBackwardOp) kernel = &kMaxPoolBackwardElements;
  if (request.node.op == kAveragePoolBackwardOp) kernel = &kAveragePoolBackwardElements;
  return SimpleKernel([params, kernel](const LaunchArgs& args) {
    return LaunchOn(args, *kernel, params, OperandsOf(args));
  });
}

}  // namespace

void RegisterPoolGpu(Registry& registry) {
  for (const std::string_view op : {kMaxPoolBackwardOp, kAveragePoolBackwardOp})
    AddGpuKernel(registry, op, "gpu", PreparePool);
  for (const char* op : {"MaxPool", "AveragePool", "GlobalAveragePool"})
    AddGpuKernel(registry, op, "gpu", PreparePool);
}

}  // namespace temper
