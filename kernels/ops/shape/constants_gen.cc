#include "kernels/testing/generator.h"
#include "kernels/testing/partner_draft.h"

namespace temper {
namespace {

Tensor DrawValues(NodeDraft& draft, Dims dims) {
  const Fill fill{draft.random.OneOf({FillRule::kTies, FillRule::kUniform, FillRule::kSpecial}),
                  draft.random.Between(0, 999)};
  return MakeFilled(SmallType(draft.subject.dtype(), std::move(dims)), fill).value();
}

bool DrawConstant(NodeDraft& draft) {
  if (draft.opset >= 12 && draft.random.OneIn(3)) {
    using Form = std::pair<const char*, Attribute>;
    const auto [name, value] = draft.random.OneOf<Form>({{"value_float", 0.5F},
                                                         {"value_floats", std::vector{1.0F, -2.5F}},
                                                         {"value_int", int64_t{-3}},
                                                         {"value_ints", Dims{4, 0, 7}}});
    draft.Set(name, value);
    return true;
  }
  // The values are written out in the case, so there are few of them.
  Dims dims(draft.random.Between(0, 3));
  for (int64_t& dim : dims) dim = draft.random.Between(1, 3);
  draft.Set("value", DrawValues(draft, dims));
  return true;
}

bool DrawConstantOfShape(NodeDraft& draft) {
  draft.AddLiteral(IndexTensor(draft.subject.dims()));
  if (!draft.random.OneIn(4)) draft.Set("value", DrawValues(draft, {1}));
  return true;
}

bool DrawShape(NodeDraft& draft) {
  const int rank = draft.subject.rank();
  draft.AddSubject();
  for (const char* bound : {"start", "end"}) {
    if (draft.opset >= 15 && draft.random.OneIn(3))
      draft.Set(bound, draft.random.Between(-rank - 1, rank + 1));
  }
  return true;
}

}  // namespace

void RegisterConstantsGen(Generators& generators) {
  generators.push_back({.op = "Constant", .draw = DrawConstant, .is_source = true});
  generators.push_back({.op = "ConstantOfShape",
                        .draw = DrawConstantOfShape,
                        .pinned_inputs = 0b1,
                        .is_source = true});
  generators.push_back({.op = "Shape", .draw = DrawShape, .max_rank = 7});
  generators.push_back({.op = "Size", .draw = DrawAlone, .frequency = 1});
}

}  // namespace temper
