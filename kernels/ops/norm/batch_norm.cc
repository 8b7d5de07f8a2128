#include "kernels/ops/norm/batch_norm.h"

#include <array>

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

// BatchNormalization.
namespace temper {
namespace {

absl::StatusOr<Resolved> ResolveBatchNorm(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_RETURN_IF_ERROR(RequireRank(x, "X", 1));
  const bool per_channel = context.Flag("spatial", true);
  const int feature_end = per_channel ? std::min(2, x.rank()) : x.rank();
  const Dims features =
      x.rank() == 1 ? Dims{1} : Dims(x.dims().begin() + 1, x.dims().begin() + feature_end);
  constexpr std::array<std::string_view, 4> kNames = {"scale", "B", "mean", "var"};
  for (size_t i = 0; i < kNames.size(); ++i)
    ABSL_RETURN_IF_ERROR(RequireDims(context.type(i + 1), kNames[i], features));

  const std::vector<ValueId>& outputs = context.node.outputs;
  const bool wants_statistics =
      std::any_of(outputs.begin() + 1, outputs.end(), [](ValueId id) { return id != kNoValue; });
  const bool training = context.opset >= 14 ? context.Flag("training_mode") : wants_statistics;
  if (wants_statistics && !training) return Invalid("only training_mode has more than one output");
  Resolved resolved{{x},
                    BatchNormParams{x.Extent(1, feature_end), x.Extent(feature_end, x.rank()),
                                    context.Float("epsilon", 1e-5F),
                                    context.Float("momentum", 0.9F), training, per_channel}};
  resolved.outputs.resize(context.opset >= 14 ? 3 : 5, context.type(3));
  return resolved;
}

}  // namespace

void RegisterBatchNorm(Registry& registry) {
  using enum AttributeKind;
  registry.AddOp({"BatchNormalization",
                  {{"X", kFloatTypes},
                   {"scale", kFloatTypes},
                   {"B", kFloatTypes},
                   {"mean", kFloatTypes},
                   {"var", kFloatTypes}},
                  {{"epsilon", kFloat},
                   {"momentum", kFloat},
                   {"is_test", kInt, 1, 6},
                   {"spatial", kInt, 1, 8},
                   {"training_mode", kInt, 14}},
                  ResolveBatchNorm,
                  5});
}

}  // namespace temper
