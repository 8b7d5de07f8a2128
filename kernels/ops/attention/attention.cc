#include "kernels/ops/attention/attention.h"

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

// Returns the strides of a tensor of the shape `stored` as seen through `permutation`, and sets
// `shape` to the transposed shape.
AttentionParams::Matrices Transposed(const Dims& stored, const Dims& permutation, Dims& shape) {
  const Dims strides = RowMajorStrides(stored);
  shape.clear();
  for (const int64_t axis : permutation) shape.push_back(stored[axis]);
  return {strides[permutation[0]], strides[permutation[1]], strides[permutation[2]],
          strides[permutation[3]]};
}

// Only the fusion makes these nodes, and it has checked the shapes.
absl::StatusOr<Resolved> ResolveAttention(const NodeContext& context) {
  Dims q, k, v;
  AttentionParams params{.q = Transposed(context.type(0).dims(), context.Get<Dims>("q"), q),
                         .k = Transposed(context.type(1).dims(), context.Get<Dims>("k"), k),
                         .v = Transposed(context.type(2).dims(), context.Get<Dims>("v"), v),
                         .query_scale = context.Float("query_scale", 1),
                         .scale = context.Float("scale", 1),
                         .zeroes_nan = context.Flag("zeroes_nan")};
  std::tie(params.batch, params.heads, params.queries, params.depth) =
      std::tie(q[0], q[1], q[2], q[3]);
  std::tie(params.keys, params.width) = std::tie(v[2], v[3]);
  params.group = params.heads / v[1];
  const auto values = context.Get<std::vector<float>>("mask_values");
  for (size_t i = 0; const int64_t kind : context.Get<Dims>("masks")) {
    const Dims strides = BroadcastStrides(context.type(3 + i).dims(), 4);
    params.masks.push_back({static_cast<AttentionParams::Mask::Kind>(kind),
                            values[2 * i],
                            values[2 * i + 1],
                            {strides[0], strides[1], strides[2], strides[3]}});
    ++i;
  }
  const auto permutation = context.Get<Dims>("y");
  Dims stored, inverse(4), y;
  Transposed({q[0], q[1], q[2], v[3]}, permutation, stored);
  for (int axis = 0; axis < 4; ++axis) inverse[permutation[axis]] = axis;
  params.y = Transposed(stored, inverse, y);
  return OneOutput(context.type(0).dtype(), std::move(stored), std::move(params));
}

}  // namespace

void RegisterAttention(Registry& registry) {
  registry.AddOp(
      {kAttentionOp,
       {{"Q", {DType::kFloat32, DType::kFloat16}},
        {"K"},
        {"V"},
        {"mask", {DType::kFloat32, DType::kFloat16, DType::kBool}, Presence::kAnyNumber}},
       {},
       ResolveAttention});
}

}  // namespace temper
