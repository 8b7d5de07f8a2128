#include <algorithm>
#include <numeric>

#include "kernels/testing/generator.h"
#include "kernels/testing/partner_draft.h"

namespace temper {
namespace {

bool DrawExpand(NodeDraft& draft) {
  Dims shape = DrawPartner(draft);
  if (std::ssize(shape) == draft.subject.rank() && draft.random.OneIn(2))
    shape.insert(shape.begin(), draft.random.Between(0, 3));
  draft.AddSubject();
  draft.AddLiteral(IndexTensor(shape));
  return true;
}

bool DrawTile(NodeDraft& draft) {
  Dims repeats(draft.subject.rank());
  for (int64_t& count : repeats)
    count = draft.random.OneIn(30) ? 0 : draft.random.OneOf({1, 1, 1, 2, 3});
  draft.AddSubject();
  draft.AddLiteral(IndexTensor(repeats));
  return draft.opset >= 6;
}

bool DrawDepthToSpace(NodeDraft& draft) {
  int64_t block = 4;
  while (draft.subject.dim(1) % (block * block) != 0) --block;
  draft.Set("blocksize", block);
  if (draft.opset >= 11)
    draft.SetOrDefault<std::string>("mode", draft.random.OneOf({"DCR", "CRD"}), "DCR");
  return DrawAlone(draft);
}

bool DrawSpaceToDepth(NodeDraft& draft) {
  draft.Set("blocksize", std::gcd(std::gcd(draft.subject.dim(2), draft.subject.dim(3)),
                                  draft.random.OneOf<int64_t>({2, 6, 12})));
  return DrawAlone(draft);
}

bool DrawPad(NodeDraft& draft) {
  Random& random = draft.random;
  const std::string mode =
      draft.subject.empty()
          ? "constant"
          : random.OneOf({"constant", "reflect", "edge", draft.opset >= 19 ? "wrap" : "constant"});
  const bool lists_axes = draft.opset >= 18 && random.OneIn(3);
  Dims axes(draft.subject.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (lists_axes) {
    random.Shuffle(axes);
    axes.resize(random.Between(1, std::ssize(axes)));
  }
  Dims pads(2 * axes.size());
  for (size_t i = 0; i < pads.size(); ++i) {
    const int64_t extent = draft.subject.dims()[axes[i % axes.size()]];
    if (random.OneIn(2))
      pads[i] = random.Between(mode == "constant" && extent > 2 ? -1 : 0,
                               mode == "reflect" ? std::min<int64_t>(extent - 1, 3) : 3);
  }
  draft.AddSubject();
  draft.SetList("pads", pads, 11);
  draft.SetOrDefault("mode", mode, "constant");
  const bool has_value = mode == "constant" && random.OneIn(2);
  if (has_value) draft.opset < 11 ? draft.Set("value", 1.5F) : draft.AddWeight({});
  if (lists_axes && !has_value) draft.AddAbsent();
  for (int64_t& axis : axes) axis = draft.Spell(axis, draft.subject.rank());
  if (lists_axes) draft.AddLiteral(IndexTensor(axes));
  return draft.opset >= 2;
}

bool DrawTrilu(NodeDraft& draft) {
  draft.AddSubject();
  if (draft.random.OneIn(2))
    draft.AddLiteral(
        SmallTensor(DType::kInt64, {}, {draft.random.OneOf({0.0, 1.0, -1.0, 3.0, -1000.0})}));
  draft.Flag("upper", 2, true);
  return true;
}

}  // namespace

void RegisterExpandPadGen(Generators& generators) {
  generators.push_back({.op = "Expand", .draw = DrawExpand, .pinned_inputs = 0b10, .frequency = 1});
  generators.push_back(
      {.op = "Tile", .draw = DrawTile, .min_rank = 1, .pinned_inputs = 0b10, .frequency = 1});
  generators.push_back({.op = "DepthToSpace",
                        .draw = DrawDepthToSpace,
                        .min_rank = 4,
                        .max_rank = 4,
                        .frequency = 1});
  generators.push_back({.op = "SpaceToDepth",
                        .draw = DrawSpaceToDepth,
                        .min_rank = 4,
                        .max_rank = 4,
                        .frequency = 1});
  generators.push_back(
      {.op = "Pad", .draw = DrawPad, .min_rank = 1, .pinned_inputs = 0b1010, .frequency = 1});
  generators.push_back({.op = "Trilu", .draw = DrawTrilu, .min_rank = 2, .frequency = 1});
}

}  // namespace temper
