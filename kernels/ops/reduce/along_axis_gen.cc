#include "kernels/ops/reduce/along_axis.h"
#include "kernels/testing/generator.h"

namespace temper {
namespace {

// Adds the subject, and returns the extent of the axis.
int64_t DrawLanes(NodeDraft& draft, int64_t default_axis) {
  const int axis = draft.random.Index(draft.subject.rank());
  draft.AddSubject();
  draft.SetOrDefault("axis", draft.Spell(axis, draft.subject.rank()), default_axis);
  return draft.subject.dim(axis);
}

bool DrawArgExtreme(NodeDraft& draft) {
  draft.Flag("keepdims", 2, true);
  if (draft.opset >= 12) draft.Flag("select_last_index", 2);
  return DrawLanes(draft, 0) > 0;
}

bool DrawTopK(NodeDraft& draft) {
  const int64_t extent = DrawLanes(draft, -1);
  if (extent == 0) return false;
  const int64_t k = draft.random.Between(1, extent);
  draft.opset < 10 ? draft.Set("k", k) : draft.AddLiteral(IndexTensor({k}));
  if (draft.opset >= 11) draft.Flag("largest", 2, true);
  draft.outputs = 2;
  return true;
}

bool DrawCumSum(NodeDraft& draft) {
  const int64_t axis = draft.Spell(draft.random.Index(draft.subject.rank()), draft.subject.rank());
  draft.AddSubject();
  draft.AddLiteral(SmallTensor(draft.random.OneOf({DType::kInt32, DType::kInt64}), {},
                               {static_cast<double>(axis)}));
  draft.Flag("exclusive", 2);
  draft.Flag("reverse", 2);
  return true;
}

bool DrawLikeSoftmax(NodeDraft& draft) {
  DrawLanes(draft, draft.opset < 13 ? 1 : -1);
  return true;
}

bool DrawLpNormalization(NodeDraft& draft) {
  draft.SetOrDefault("p", draft.random.Between(1, 2), 2);
  DrawLanes(draft, -1);
  return true;
}

double LaneRoundings(const BoundRequest& request) {
  return SumRoundings(request, request.params<LaneParams>().extent);
}

// The axis keeps its sign.
ErrorBound BoundCumSum(const BoundRequest& request) {
  return {LaneRoundings(request), request.OnAbsoluteInputs()};
}

ErrorBound BoundLpNormalization(const BoundRequest& request) {
  return {LaneRoundings(request) + 3};
}

// The sum's relative error becomes an absolute one of its logarithm.
ErrorBound BoundLogSoftmax(const BoundRequest& request) {
  ErrorBound bound{LaneRoundings(request) + 8, FiniteMagnitudes(request.output)};
  for (double& magnitude : bound.magnitudes) magnitude += 1;
  return bound;
}

}  // namespace

void RegisterAlongAxisGen(Generators& generators) {
  for (const char* op : {"ArgMax", "ArgMin"})
    generators.push_back({.op = op, .draw = DrawArgExtreme, .min_rank = 1, .frequency = 1});
  generators.push_back(
      {.op = "TopK", .draw = DrawTopK, .min_rank = 1, .pinned_inputs = 0b10, .frequency = 1});
  generators.push_back({.op = "CumSum",
                        .draw = DrawCumSum,
                        .bound = BoundCumSum,
                        .min_rank = 1,
                        .pinned_inputs = 0b10,
                        .frequency = 1});
  generators.push_back({.op = "Hardmax", .draw = DrawLikeSoftmax, .min_rank = 1, .frequency = 1});
  generators.push_back({.op = "LogSoftmax",
                        .draw = DrawLikeSoftmax,
                        .bound = BoundLogSoftmax,
                        .min_rank = 1,
                        .frequency = 1});
  generators.push_back({.op = "LpNormalization",
                        .draw = DrawLpNormalization,
                        .bound = BoundLpNormalization,
                        .min_rank = 1,
                        .frequency = 1});
}

}  // namespace temper
