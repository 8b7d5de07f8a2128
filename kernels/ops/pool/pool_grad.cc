#include "kernels/ops/pool/pool.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

absl::StatusOr<Resolved> ResolveBackward(const NodeContext& context) {
  return Resolved{
      {context.type(0)},
      PoolParams{Unflattened(context.Get<Dims>("window")), context.Flag("count_include_pad")}};
}

void PoolGradient(Backward& g) {
  const auto& params = g.params<PoolParams>();
  g.Set(0, g.Op(g.node.op.ends_with("MaxPool") ? kMaxPoolBackwardOp : kAveragePoolBackwardOp,
                {g.x(), g.y(), g.dy()},
                {{"window", Flattened(params.window)},
                 {"count_include_pad", int64_t{params.count_padding}}}));
}

}  // namespace

void RegisterPoolGrad(Registry& registry) {
  for (const std::string_view op : {kMaxPoolBackwardOp, kAveragePoolBackwardOp})
    registry.AddOp({op, {{"X", kFloatTypes}, {"Y"}, {"dY"}}, {}, ResolveBackward});
  for (const char* op : {"MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"})
    registry.AddGradient(op, {PoolGradient});
}

}  // namespace temper
