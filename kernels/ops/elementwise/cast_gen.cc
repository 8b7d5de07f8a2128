#include "absl/strings/ascii.h"

#include "kernels/testing/generator.h"

namespace temper {
namespace {

bool DrawCast(NodeDraft& draft) {
  DType to = draft.random.OneIn(3) ? DType::kFloat32 : draft.random.Pick(kAllDTypes);
  if (to == DType::kBFloat16 && draft.opset < 13) to = DType::kFloat16;
  draft.AddSubject();
  draft.Set("to", draft.opset < 6 ? Attribute(absl::AsciiStrToUpper(Name(to)))
                                  : Attribute(static_cast<int64_t>(to)));
  return true;
}

bool DrawCastLike(NodeDraft& draft) {
  draft.AddSubject();
  const DType to = draft.random.OneIn(2) ? DType::kFloat32 : draft.random.Pick(kAllDTypes);
  draft.inputs.push_back({DraftInput::Kind::kOperand, SmallType(to, {2})});
  return true;
}

}  // namespace

void RegisterCastGen(Generators& generators) {
  generators.push_back({.op = "Cast", .draw = DrawCast});
  generators.push_back({.op = "CastLike", .draw = DrawCastLike, .frequency = 1});
}

}  // namespace temper
