#include "kernels/testing/generator.h"

namespace temper {
namespace {

bool DrawRange(NodeDraft& draft) {
  const auto start = static_cast<double>(draft.random.Between(-20, 20));
  const double delta =
      draft.random.OneOf({1.0, 1.0, 3.0, -2.0, IsFloat(draft.subject.dtype()) ? 0.25 : 2});
  for (const double value :
       {start, start + static_cast<double>(draft.random.Between(-30, 90)), delta})
    draft.AddLiteral(SmallTensor(draft.subject.dtype(), {}, {value}));
  return true;
}

bool DrawEyeLike(NodeDraft& draft) {
  draft.AddSubject();
  draft.SetOrDefault("k", draft.random.Between(-3, 3), 0);
  if (draft.random.OneIn(2))
    draft.Set("dtype", static_cast<int64_t>(
                           draft.random.OneOf({DType::kFloat32, DType::kInt64, DType::kBool})));
  return true;
}

bool DrawOneHot(NodeDraft& draft) {
  const int64_t rank = draft.subject.rank();
  draft.AddSubject();
  draft.AddLiteral(SmallTensor(draft.random.OneOf({DType::kInt64, DType::kFloat32}), {},
                               {draft.random.OneOf({1.0, 2.0, 5.0})}));
  draft.AddLiteral(SmallTensor(draft.random.OneOf({DType::kFloat32, DType::kInt64}), {2}, {-1, 3}));
  draft.SetOrDefault("axis", draft.Spell(draft.random.Between(0, rank), draft.subject.rank() + 1),
                     -1);
  return true;
}

// The output's shape follows from the input's values, so those are written out in the case.
bool DrawNonZero(NodeDraft& draft) {
  Dims dims = draft.subject.dims();
  for (int64_t& dim : dims) dim = std::min<int64_t>(dim, dims.size() > 2 ? 2 : 5);
  draft.AddLiteral(MakeFilled(SmallType(draft.subject.dtype(), dims),
                              {FillRule::kTies, draft.random.Between(0, 999)})
                       .value());
  return true;
}

}  // namespace

void RegisterConstructGen(Generators& generators) {
  generators.push_back({.op = "Range",
                        .draw = DrawRange,
                        .pinned_inputs = 0b111,
                        .is_source = true,
                        .frequency = 1});
  generators.push_back(
      {.op = "EyeLike", .draw = DrawEyeLike, .min_rank = 2, .max_rank = 2, .frequency = 1});
  generators.push_back(
      {.op = "OneHot", .draw = DrawOneHot, .min_rank = 1, .pinned_inputs = 0b10, .frequency = 1});
  generators.push_back(
      {.op = "NonZero", .draw = DrawNonZero, .min_rank = 1, .pinned_inputs = 0b1, .frequency = 1});
}

}  // namespace temper
