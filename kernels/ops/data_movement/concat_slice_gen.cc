#include <algorithm>
#include <limits>
#include <numeric>

#include "kernels/testing/generator.h"

namespace temper {
namespace {

Dims ShuffledAxes(NodeDraft& draft) {
  Dims axes(draft.subject.rank());
  std::iota(axes.begin(), axes.end(), 0);
  draft.random.Shuffle(axes);
  return axes;
}

bool DrawConcat(NodeDraft& draft) {
  const int axis = draft.DrawAxis();
  draft.AddSubject();
  for (int extra = draft.random.OneOf({0, 1, 1, 1, 2, 3}); extra > 0; --extra) {
    Dims dims = draft.subject.dims();
    if (draft.random.OneIn(2)) dims[axis] = draft.random.Between(0, 4);
    draft.AddOperand(dims);
  }
  draft.random.Shuffle(draft.inputs);
  draft.Set("axis", draft.Spell(axis, draft.subject.rank()));
  return true;
}

bool DrawSplit(NodeDraft& draft) {
  const int axis = draft.DrawAxis();
  int64_t rest = draft.subject.dim(axis);
  const int parts = draft.outputs = draft.random.OneOf({1, 2, 2, 3});
  draft.AddSubject();
  draft.SetOrDefault("axis", draft.Spell(axis, draft.subject.rank()), 0);
  const bool last_is_shorter =
      draft.opset >= 18 && (rest + parts - 1) / parts * (parts - 1) <= rest;
  if ((rest % parts == 0 || last_is_shorter) && draft.random.OneIn(2)) {
    if (draft.opset >= 18) draft.Set("num_outputs", int64_t{parts});
    return true;
  }
  Dims sizes(parts);
  for (int64_t& size : sizes) rest -= size = draft.random.Between(0, rest);
  sizes.back() += rest;
  draft.SetList("split", sizes, 13);
  return true;
}

bool DrawSlice(NodeDraft& draft) {
  Random& random = draft.random;
  const DType dtype = draft.opset >= 10 && random.OneIn(3) ? DType::kInt32 : DType::kInt64;
  const int64_t max = dtype == DType::kInt32 ? std::numeric_limits<int32_t>::max()
                                             : std::numeric_limits<int64_t>::max();
  Dims axes = ShuffledAxes(draft);
  const bool leading_axes = random.OneIn(4);
  if (leading_axes) std::ranges::sort(axes);
  axes.resize(random.Between(1, std::min<int64_t>(std::ssize(axes), 2)));
  const bool stepped = draft.opset >= 10 && random.OneIn(2);
  Dims starts, ends, steps;
  for (int64_t& axis : axes) {
    const int64_t extent = draft.subject.dims()[axis];
    const auto anywhere = [&] { return random.Between(-extent - 2, extent + 2); };
    int64_t low = random.OneOf<int64_t>({0, 1, extent / 3, -extent, -max - 1, anywhere()});
    int64_t high = random.OneOf<int64_t>({extent, extent - 1, -1, extent + 1, max, anywhere()});
    steps.push_back(stepped ? random.OneOf<int64_t>({1, 2, 3, -1, -1, -2, max, -max - 1}) : 1);
    if (steps.back() < 0) std::swap(low, high);
    starts.push_back(low);
    ends.push_back(high);
    axis = draft.Spell(axis, draft.subject.rank());
  }
  draft.AddSubject();
  if (draft.opset < 10) {
    draft.Set("starts", starts);
    draft.Set("ends", ends);
    if (!leading_axes) draft.Set("axes", axes);
    return true;
  }
  draft.AddLiteral(IndexTensor(starts, dtype));
  draft.AddLiteral(IndexTensor(ends, dtype));
  if (!leading_axes) draft.AddLiteral(IndexTensor(axes, dtype));
  if (leading_axes && stepped) draft.AddAbsent();
  if (stepped) draft.AddLiteral(IndexTensor(steps, dtype));
  return true;
}

bool DrawTranspose(NodeDraft& draft) {
  draft.AddSubject();
  if (draft.subject.rank() > 0 && !draft.random.OneIn(4)) draft.Set("perm", ShuffledAxes(draft));
  return true;
}

}  // namespace

void RegisterConcatSliceGen(Generators& generators) {
  generators.push_back({.op = "Concat", .draw = DrawConcat, .min_rank = 1, .frequency = 8});
  generators.push_back({.op = "Split", .draw = DrawSplit, .min_rank = 1, .pinned_inputs = 0b10});
  generators.push_back({.op = "Slice", .draw = DrawSlice, .min_rank = 1, .pinned_inputs = 0b11110});
  generators.push_back({.op = "Transpose", .draw = DrawTranspose, .max_rank = 7});
}

}  // namespace temper
