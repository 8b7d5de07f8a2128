#include "kernels/ops/pool/max_unpool.h"

#include <algorithm>
#include <functional>

#include "kernels/common/shapes.h"
#include "kernels/common/window.h"
#include "runtime/op/registry.h"

// MaxUnpool, which puts values back at the indices that a MaxPool gave.
namespace temper {
namespace {

absl::StatusOr<Resolved> ResolveMaxUnpool(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_RETURN_IF_ERROR(RequireRank(x, "X", 3));
  ABSL_RETURN_IF_ERROR(RequireDims(context.type(1), "I", x.dims()));
  Node node = context.node;
  if (context.has_input(2)) node.attributes.erase("pads");
  ABSL_ASSIGN_OR_RETURN(const Window window,
                        ResolveTransposedWindow({node, context.opset, context.inputs},
                                                context.Get<Dims>("kernel_shape")));
  ABSL_ASSIGN_OR_RETURN(
      const TensorType indexed,
      TensorType::Make(x.dtype(), Collect(window, &WindowAxis::input, {x.dim(0), x.dim(1)})));
  ABSL_ASSIGN_OR_RETURN(const std::optional<Dims> stated,
                        IntList(context, "the output's shape", 2));
  const Dims dims = stated.value_or(indexed.dims());
  if (!std::ranges::equal(indexed.dims(), dims, std::less_equal()))
    return Invalid("output_shape is ", ToString(dims), "; expected at least ",
                   ToString(indexed.dims()));
  return OneOutput(x.dtype(), dims, MaxUnpoolParams{indexed});
}

}  // namespace

void RegisterMaxUnpool(Registry& registry) {
  using enum AttributeKind;
  registry.AddOp({"MaxUnpool",
                  {{"X", kFloatTypes},
                   {"I", {DType::kInt64}},
                   {"output_shape", {DType::kInt64}, Presence::kOptional, Role::kShape}},
                  {{"kernel_shape", kInts, 9, kMaxOpset, Presence::kRequired},
                   {"pads", kInts},
                   {"strides", kInts}},
                  ResolveMaxUnpool,
                  1,
                  9});
}

}  // namespace temper
