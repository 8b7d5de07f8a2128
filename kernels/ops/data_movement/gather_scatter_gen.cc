#include <algorithm>

#include "kernels/testing/generator.h"
#include "runtime/tensor/convert.h"

// The indices are written out in the case, so there are few of them. Except in Gather, no two pick
// the same element unless a scatter has a reduction.
namespace temper {
namespace {

double SpellIndex(NodeDraft& draft, int64_t index, int64_t extent) {
  return static_cast<double>(draft.Spell(index, static_cast<int>(extent)));
}

// These two add the subject and the indices, and return the shape of what the indices pick.
Dims DrawElementIndices(NodeDraft& draft) {
  const int axis = draft.random.Index(draft.subject.rank());
  Dims dims = draft.subject.dims();
  for (int64_t& dim : dims) dim = std::min(dim, draft.random.Between(1, dims.size() > 3 ? 2 : 3));
  const TensorType type = SmallType(draft.random.OneOf({DType::kInt64, DType::kInt32}), dims);
  const int64_t extent = draft.subject.dim(axis), inner = type.Extent(axis + 1, type.rank());
  const Dims order = DistinctIndices(draft.random, extent, dims[axis]);
  std::vector<double> indices(type.elements());
  for (int64_t i = 0; i < type.elements(); ++i)
    indices[i] = SpellIndex(
        draft, (order[i / inner % dims[axis]] + i % inner + i / inner / dims[axis]) % extent,
        extent);
  draft.AddSubject();
  draft.AddLiteral(SmallTensor(type.dtype(), dims, indices));
  draft.SetOrDefault("axis", draft.Spell(axis, type.rank()), 0);
  return dims;
}

Dims DrawTuples(NodeDraft& draft, int batch) {
  const TensorType& x = draft.subject;
  const int end = static_cast<int>(draft.random.Between(batch + 1, x.rank()));
  const int64_t count = std::min(x.Extent(batch, end), draft.random.Between(1, 5));
  std::vector<double> indices;
  for (int64_t i = 0; i < x.Extent(0, batch); ++i) {
    for (const int64_t flat : DistinctIndices(draft.random, x.Extent(batch, end), count)) {
      for (int axis = batch; axis < end; ++axis)
        indices.push_back(
            SpellIndex(draft, flat / x.Extent(axis + 1, end) % x.dim(axis), x.dim(axis)));
    }
  }
  Dims dims(x.dims().begin(), x.dims().begin() + batch);
  dims.insert(dims.end(), {count, end - batch});
  draft.AddSubject();
  draft.AddLiteral(SmallTensor(DType::kInt64, dims, indices));
  dims.pop_back();
  dims.insert(dims.end(), x.dims().begin() + end, x.dims().end());
  return dims;
}

bool AddUpdates(NodeDraft& draft, Dims dims) {
  draft.AddOperand(std::move(dims));
  if (draft.opset < 16 || draft.random.OneIn(2)) return true;
  draft.Set("reduction", draft.opset < 18 ? draft.random.OneOf({"add", "mul"})
                                          : draft.random.OneOf({"add", "mul", "max", "min"}));
  // Every axis has an index 0, so this keeps the indices valid and makes some of them meet.
  Tensor& indices = draft.inputs[1].literal;
  std::vector<double> values = ToDoubles(indices);
  for (double& index : values) index = draft.random.OneIn(2) ? 0 : index;
  indices = SmallTensor(indices.dtype(), indices.dims(), values);
  return true;
}

bool DrawGatherElements(NodeDraft& draft) { return !DrawElementIndices(draft).empty(); }
bool DrawScatterElements(NodeDraft& draft) { return AddUpdates(draft, DrawElementIndices(draft)); }
bool DrawScatter(NodeDraft& draft) { return draft.opset < 11 && DrawScatterElements(draft); }
bool DrawScatterNd(NodeDraft& draft) { return AddUpdates(draft, DrawTuples(draft, 0)); }

bool DrawGatherNd(NodeDraft& draft) {
  int batch = draft.opset >= 12 ? draft.random.Index(std::min(draft.subject.rank(), 3)) : 0;
  while (draft.subject.Extent(0, batch) > 16) --batch;
  if (draft.opset >= 12) draft.SetOrDefault("batch_dims", int64_t{batch}, 0);
  return !DrawTuples(draft, batch).empty();
}

bool DrawGather(NodeDraft& draft) {
  const int axis = draft.DrawAxis();
  const int64_t extent = draft.subject.dim(axis);
  Dims dims = draft.random.OneOf<Dims>({{}, {2, 2}, {draft.random.Between(0, 8)}, {extent}});
  if (extent == 0) dims = {0};
  std::vector<double> indices(SmallType(DType::kInt64, dims).elements());
  for (double& index : indices)
    index = static_cast<double>(draft.random.Between(draft.opset >= 11 ? -extent : 0, extent - 1));
  draft.AddSubject();
  draft.AddLiteral(SmallTensor(draft.random.OneOf({DType::kInt64, DType::kInt32}), dims, indices));
  draft.SetOrDefault("axis", draft.Spell(axis, draft.subject.rank()), 0);
  return true;
}

}  // namespace

void RegisterGatherScatterGen(Generators& generators) {
  for (const auto& [op, draw] : {std::pair("GatherElements", &DrawGatherElements),
                                 {"GatherND", DrawGatherNd},
                                 {"Scatter", DrawScatter},
                                 {"ScatterElements", DrawScatterElements},
                                 {"ScatterND", DrawScatterNd}})
    generators.push_back({.op = op,
                          .draw = draw,
                          .min_rank = 1,
                          .pinned_inputs = 0b10,
                          .compares_values = op[0] == 'S',
                          .frequency = 1});
  generators.push_back({.op = "Gather", .draw = DrawGather, .min_rank = 1, .pinned_inputs = 0b10});
}

}  // namespace temper
