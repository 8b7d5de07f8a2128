#include "kernels/ops/pool/pool.h"

#include <utility>

#include "kernels/common/shapes.h"
#include "runtime/base/status.h"
#include "runtime/op/registry.h"

// MaxPool, AveragePool, LpPool and their global forms.
namespace temper {
namespace {

absl::StatusOr<Resolved> ResolvePool(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_ASSIGN_OR_RETURN(Window window, ResolveWindow(context, context.Get<Dims>("kernel_shape")));
  Dims dims = Collect(window, &WindowAxis::output, {x.dim(0), x.dim(1)});
  return OneOutput(x.dtype(), std::move(dims),
                   PoolParams{std::move(window), context.Flag("count_include_pad"),
                              context.Flag("storage_order")});
}

absl::StatusOr<Resolved> ResolveMaxPool(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(Resolved resolved, ResolvePool(context));
  if (context.opset >= 8) resolved.outputs.push_back(resolved.outputs[0].With(DType::kInt64));
  return resolved;
}

absl::StatusOr<Resolved> ResolveGlobalPool(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_RETURN_IF_ERROR(RequireRank(x, "X", 2));
  Window window;
  for (int axis = 2; axis < x.rank(); ++axis)
    window.push_back({.input = x.dim(axis), .kernel = x.dim(axis)});
  Dims dims = Collect(window, &WindowAxis::output, {x.dim(0), x.dim(1)});
  return OneOutput(x.dtype(), std::move(dims), PoolParams{std::move(window)});
}

template <auto kResolve>
absl::StatusOr<Resolved> ResolveLpPool(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(Resolved resolved, kResolve(context));
  const int64_t power = std::any_cast<PoolParams&>(resolved.params).power = context.Int("p", 2);
  if (power < 1) return Invalid("p is ", power, "; expected 1 or more");
  return resolved;
}

std::vector<AttributeSpec> WindowAttributes(int dilations_since, AttributeSpec own,
                                            int ceil_mode_since = 10) {
  using enum AttributeKind;
  return {{"auto_pad", kString},
          {"ceil_mode", kInt, ceil_mode_since},
          {"dilations", kInts, dilations_since},
          {"kernel_shape", kInts, kMinOpset, kMaxOpset, Presence::kRequired},
          {"pads", kInts},
          {"strides", kInts},
          own};
}

}  // namespace

int64_t LargestWindow(const Window& window) {
  int64_t elements = 1;
  for (const WindowAxis& axis : window) elements *= std::min(axis.kernel, axis.input);
  return elements;
}

int64_t MostWindowsPerElement(const Window& window) {
  int64_t windows = 1;
  for (const WindowAxis& axis : window)
    windows *= std::min({axis.kernel, axis.output, (axis.span() - 1) / axis.stride + 1});
  return windows;
}

absl::Status RequireFullWindows(const KernelRequest& request) {
  const Window& window = request.params<PoolParams>().window;
  if (window.empty() || window.size() > kMaxSpatialRank)
    return Unsupported("there are ", window.size(), " spatial axes; expected 1 to 3");
  if (request.type(0).empty() || request.output().empty() || HasEmptyWindow(window))
    return Unsupported("a window holds only padding");
  return absl::OkStatus();
}

void RegisterPool(Registry& registry) {
  registry.AddOp({"MaxPool",
                  {{"X", kFloatTypes | DTypeSet{DType::kInt8, DType::kUint8}}},
                  WindowAttributes(10, {"storage_order", AttributeKind::kInt, 8}),
                  ResolveMaxPool,
                  2});
  registry.AddOp({"AveragePool",
                  {{"X", kFloatTypes}},
                  WindowAttributes(19, {"count_include_pad", AttributeKind::kInt, 7}),
                  ResolvePool});
  for (const char* name : {"GlobalAveragePool", "GlobalMaxPool"})
    registry.AddOp({name, {{"X", kFloatTypes}}, {}, ResolveGlobalPool});
  const AttributeSpec power = {"p", AttributeKind::kInt};
  registry.AddOp({"LpPool",
                  {{"X", kFloatTypes}},
                  WindowAttributes(18, power, 18),
                  ResolveLpPool<ResolvePool>,
                  1,
                  2});
  registry.AddOp(
      {"GlobalLpPool", {{"X", kFloatTypes}}, {power}, ResolveLpPool<ResolveGlobalPool>, 1, 2});
}

}  // namespace temper
