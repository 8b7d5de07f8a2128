#include "kernels/backends/gpu/reduction.h"
#include "kernels/backends/gpu/walks.h"
#include "kernels/ops/pool/pool.h"
#include "kernels/ops/pool/pool_body.h"

// MaxPool, the average pools, and their gradients. cuDNN is not used: its maximum starts at the
// lowest finite value, and it adds a window of any size in a float.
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

PoolBodyParams BodyParamsOf(const PoolParams& pool, const TensorType& x, Layout layout) {
  const auto [depth, height, width] = AsVolume(pool.window);
  const Dims from = {x.dim(0), x.dim(1), depth.input, height.input, width.input};
  const Dims to = {x.dim(0), x.dim(1), depth.output, height.output, width.output};
  const Dims strides = LayoutStrides(from, layout);
  const std::array walked = {Dims{strides[0], strides[1], 0, 0, 0}, PositionOn(2, to.size()),
                             PositionOn(3, to.size()), PositionOn(4, to.size())};
  return {depth,
          height,
          width,
          WalkInLayout<4>(to, walked, layout),
          strides.back(),
          pool.count_padding,
          pool.column_major};
}

bool IsWholeAxis(const WindowAxis& axis) {
  return axis.output == 1 && axis.kernel == axis.input && axis.dilation == 1 && axis.pad_begin == 0;
}

KernelOr PreparePool(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& pool = request.params<PoolParams>();
  if (pool.window.size() > kMaxSpatialRank)
    return Unsupported("there are ", pool.window.size(), " spatial axes; expected at most 3");
  if (HasEmptyWindow(pool.window)) return Unsupported("a window holds only padding");
  const bool is_forward = !IsInternalOp(request.node.op);
  if (is_forward && request.node.op != "MaxPool" && std::ranges::all_of(pool.window, IsWholeAxis))
    return GpuReduction(request, request.output().dims(), ReduceBodyParams::Function::kReduceMean);
  KernelTraits traits;
  if (is_forward && request.node.output(1) == kNoValue) KeepLayout(request, traits);
  const PoolBodyParams params = BodyParamsOf(pool, request.type(0), traits.layout);
  if (request.node.op == kMaxPoolBackwardOp)
    return PrepareMaxBackward(params, request.type(1).elements());
  const auto* kernel = request.node.op == "MaxPool" ? &kMaxPoolElements : &kAveragePoolElements;
  if (request.node.op == kAveragePoolBackwardOp) kernel = &kAveragePoolBackwardElements;
  return SimpleKernel(
      [params, kernel](const LaunchArgs& args) {
        return LaunchOn(args, *kernel, params, OperandsOf(args));
      },
      traits);
}

}  // namespace

void RegisterPoolGpu(Registry& registry) {
  for (const std::string_view op : {kMaxPoolBackwardOp, kAveragePoolBackwardOp})
    AddGpuKernel(registry, op, "gpu", PreparePool);
  for (const char* op : {"MaxPool", "AveragePool", "GlobalAveragePool"})
    AddGpuKernel(registry, op, "gpu", PreparePool);
}

}  // namespace temper
