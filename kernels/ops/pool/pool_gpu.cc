#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/pool/pool.h"
#include "kernels/ops/pool/pool_body.h"

// MaxPool, the average pools that cuDNN declines, and their gradients.
namespace temper {
namespace {

// A first stage finds the maximum of each window, so that a window is not searched again for each
// of its elements.
KernelOr PrepareMaxBackward(PoolBodyParams params, int64_t windows) {
  params.column_major = false;
  KernelTraits traits;
  const ScratchArray indices(DType::kInt64, windows, traits);
  return SimpleKernel(
      [=](const LaunchArgs& args) -> absl::Status {
        ElementOperands operands = OperandsOf(args);
        operands.in[3] = indices.In(args);
        ABSL_RETURN_IF_ERROR(LaunchOn(args, kMaxPoolElements, params,
                                      {windows, {operands.in[0]}, {GpuArray(), operands.in[3]}}));
        return LaunchOn(args, kMaxPoolBackwardElements, params, operands);
      },
      traits);
}

KernelOr PreparePool(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& pool = request.params<PoolParams>();
  if (pool.window.size() > kMaxSpatialRank)
    return Unsupported("there are ", pool.window.size(), " spatial axes; expected at most 3");
  if (HasEmptyWindow(pool.window)) return Unsupported("a window holds only padding");
  const auto [depth, height, width] = AsVolume(pool.window);
  const PoolBodyParams params{depth, height, width, pool.count_padding, pool.column_major};
  if (request.node.op == kMaxPoolBackwardOp)
    return PrepareMaxBackward(params, request.type(1).elements());
  const auto* kernel = request.node.op == "MaxPool" ? &kMaxPoolElements : &kAveragePoolElements;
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
