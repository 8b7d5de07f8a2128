#include "kernels/testing/generator.h"
#include "kernels/testing/partner_draft.h"

namespace temper {
namespace {

bool DrawMod(NodeDraft& draft) {
  if (IsFloat(draft.subject.dtype())) {
    draft.Set("fmod", int64_t{1});
  } else {
    draft.Flag("fmod", 3);
  }
  return DrawQuotient(draft);
}

bool DrawShift(NodeDraft& draft) {
  draft.Set("direction", draft.random.OneOf({"LEFT", "RIGHT"}));
  return DrawPair(draft);
}

bool DrawPow(NodeDraft& draft) {
  // An exponent may be bfloat16 only from opset 15 on.
  const DType own = draft.subject.dtype() == DType::kBFloat16 && draft.opset < 15
                        ? DType::kFloat16
                        : draft.subject.dtype();
  if (draft.opset < 12 || (own == draft.subject.dtype() && draft.random.OneIn(3)))
    return DrawPair(draft);
  draft.AddSubject();
  const DType dtype = draft.random.OneOf({own, DType::kFloat32, DType::kInt64, DType::kUint8});
  draft.AddLiteral(SmallTensor(dtype, {}, {draft.random.OneOf({2.0, 3.0, 0.5, -1.0, 0.0})}));
  return true;
}

bool DrawPRelu(NodeDraft& draft) {
  draft.AddSubject();
  draft.AddWeight(draft.opset < 7 ? Dims() : draft.Broadcastable(draft.subject.dims()));
  return true;
}

bool DrawWhere(NodeDraft& draft) {
  const DType dtype = draft.random.OneOf(
      {DType::kFloat32, DType::kFloat32, DType::kFloat16, DType::kInt64, DType::kUint8});
  draft.AddSubject();
  for (Dims dims : {DrawPartner(draft), draft.Broadcastable(draft.subject.dims())})
    draft.inputs.push_back({DraftInput::Kind::kOperand, SmallType(dtype, std::move(dims))});
  return true;
}

ErrorBound BoundMean(const BoundRequest& request) {
  return {static_cast<double>(request.inputs.size() + 1), request.OnAbsoluteInputs()};
}

// A kernel may compute exp(y log x), whose argument is rounded twice.
ErrorBound BoundPow(const BoundRequest& request) { return BoundExponential(request.output, 8, 2); }

}  // namespace

void RegisterBinaryGen(Generators& generators) {
  for (const char* op : {"And", "Or", "Xor", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Equal",
                         "Greater", "Less", "GreaterOrEqual", "LessOrEqual"})
    generators.push_back({.op = op, .draw = DrawPair, .frequency = 1});
  for (const char* op : {"Min", "Max"})
    generators.push_back({.op = op, .draw = DrawList, .compares_values = true, .frequency = 1});
  generators.push_back({.op = "Mean", .draw = DrawList, .bound = BoundMean, .frequency = 1});
  generators.push_back({.op = "Mod",
                        .draw = DrawMod,
                        .pinned_inputs = 0b10,
                        .compares_values = true,
                        .frequency = 1});
  generators.push_back({.op = "BitShift", .draw = DrawShift, .frequency = 1});
  generators.push_back({.op = "Pow", .draw = DrawPow, .bound = BoundPow, .frequency = 1});
  generators.push_back({.op = "PRelu", .draw = DrawPRelu, .compares_values = true, .frequency = 1});
  generators.push_back({.op = "Where", .draw = DrawWhere, .frequency = 1});
}

}  // namespace temper
