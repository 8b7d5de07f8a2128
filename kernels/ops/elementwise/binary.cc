#include "kernels/ops/elementwise/binary.h"

#include <utility>

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

// The element-wise operators with several inputs that are not in arithmetic.cc: comparisons, logic,
// bit operations, Mod, Pow, PRelu, Min, Max, Mean and Where.
namespace temper {
namespace {

absl::StatusOr<Resolved> Finish(DType dtype, absl::StatusOr<Broadcasting> shapes,
                                bool variant = false) {
  ABSL_RETURN_IF_ERROR(shapes.status());
  return OneOutput(dtype, shapes->dims, BinaryParams{*shapes, variant});
}

absl::StatusOr<Resolved> ResolveTwo(const NodeContext& context) {
  return Finish(context.type(0).dtype(), BroadcastPair(context), context.Flag("fmod"));
}

absl::StatusOr<Resolved> ResolveMany(const NodeContext& context) {
  return Finish(context.type(0).dtype(), BroadcastList(context));
}

absl::StatusOr<Resolved> ResolveComparison(const NodeContext& context) {
  return Finish(DType::kBool, BroadcastPair(context));
}

absl::StatusOr<Resolved> ResolveShift(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const int direction, Choice(context, "direction", {"LEFT", "RIGHT"}));
  return Finish(context.type(0).dtype(), BroadcastInputs(context), direction == 1);
}

absl::StatusOr<Resolved> ResolvePRelu(const NodeContext& context) {
  const TensorType& x = context.type(0);
  Dims slope = context.type(1).dims();
  // Before opset 7, a vector has one slope for each channel.
  if (context.opset < 7 && slope.size() == 1 && x.rank() > 2) slope.resize(x.rank() - 1, 1);
  if (!BroadcastsTo(slope, x.dims()))
    return Invalid("slope is ", context.type(1).ToString(), ", which does not broadcast to ",
                   x.ToString());
  return Finish(x.dtype(), Broadcasting{x.dims(), {x.dims(), WithRank(slope, x.rank())}});
}

absl::StatusOr<Resolved> ResolveWhere(const NodeContext& context) {
  ABSL_RETURN_IF_ERROR(RequireDType(context.type(2), "Y", context.type(1).dtype()));
  return Finish(context.type(1).dtype(), BroadcastInputs(context));
}

}  // namespace

void RegisterBinary(Registry& registry) {
  using enum AttributeKind;
  const auto add = [&](std::string_view name, int since, DTypeSet dtypes,
                       decltype(OpDef::resolve) resolve,
                       std::vector<AttributeSpec> attributes = PairAttributes()) {
    registry.AddOp({name, {{"A", dtypes}, {"B"}}, std::move(attributes), resolve, 1, since});
  };
  for (const char* name : {"And", "Or", "Xor"}) add(name, 1, {DType::kBool}, ResolveTwo);
  for (const char* name : {"BitwiseAnd", "BitwiseOr", "BitwiseXor"})
    add(name, 18, kSignedTypes | kUnsignedTypes, ResolveTwo);
  for (const char* name : {"Greater", "Less"}) add(name, 1, kNumericTypes, ResolveComparison);
  for (const char* name : {"GreaterOrEqual", "LessOrEqual"})
    add(name, 12, kNumericTypes, ResolveComparison);
  add("Equal", 1, kAnyDType, ResolveComparison);
  add("Mod", 10, kNumericTypes, ResolveTwo, {{"fmod", kInt}});
  add("BitShift", 11, kUnsignedTypes, ResolveShift,
      {{"direction", kString, 11, kMaxOpset, Presence::kRequired}});
  add("PRelu", 1, kNumericTypes, ResolvePRelu, {});
  registry.AddOp({"Pow",
                  {{"X", kFloatTypes | kIndexTypes}, {"Y", kNumericTypes}},
                  PairAttributes(),
                  ResolveTwo});
  for (const char* name : {"Min", "Max"})
    registry.AddOp({name, {{"data", kNumericTypes, Presence::kVariadic}}, {}, ResolveMany});
  registry.AddOp({"Mean", {{"data", kFloatTypes, Presence::kVariadic}}, {}, ResolveMany});
  registry.AddOp({"Where",
                  {{"condition", {DType::kBool}}, {"X", kAnyDType}, {"Y", kAnyDType}},
                  {},
                  ResolveWhere,
                  1,
                  9});
}

}  // namespace temper
