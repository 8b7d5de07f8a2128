#include "absl/strings/ascii.h"

#include "runtime/op/registry.h"

// Cast and CastLike.
namespace temper {
namespace {

absl::StatusOr<Resolved> ResolveCast(const NodeContext& context) {
  const bool by_name = context.opset < 6;
  const std::string target =
      by_name ? context.Get<std::string>("to") : absl::StrCat(context.Int("to"));
  const std::optional<DType> dtype =
      by_name ? DTypeFromName(absl::AsciiStrToLower(target)) : DTypeFromOnnx(context.Int("to"));
  if (!dtype) return Unsupported("element type ", target, " is not supported");
  return Resolved{{context.type(0).With(*dtype)}};
}

absl::StatusOr<Resolved> ResolveCastLike(const NodeContext& context) {
  return Resolved{{context.type(0).With(context.type(1).dtype())}};
}

}  // namespace

void RegisterCast(Registry& registry) {
  using enum AttributeKind;
  // `saturate` and `round_mode` concern 8-bit floats only.
  registry.AddOp({"Cast",
                  {{"input", kAnyDType}},
                  {{"to", kString, 1, 5, Presence::kRequired},
                   {"to", kInt, 6, kMaxOpset, Presence::kRequired},
                   {"saturate", kInt, 19},
                   {"round_mode", kString, 24}},
                  ResolveCast});
  registry.AddOp(
      {"CastLike",
       {{"input", kAnyDType}, {"target_type", kAnyDType, Presence::kRequired, Role::kTypeOnly}},
       {{"saturate", kInt, 19}, {"round_mode", kString, 24}},
       ResolveCastLike,
       1,
       15});
}

}  // namespace temper
