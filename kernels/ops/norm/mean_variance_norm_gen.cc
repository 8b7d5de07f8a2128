#include "kernels/testing/generator.h"

namespace temper {
namespace {

bool DrawMeanVariance(NodeDraft& draft) {
  const int rank = draft.subject.rank();
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (draft.random.OneIn(2) || (axes.empty() && axis == rank - 1))
      axes.push_back(draft.Spell(axis, rank));
  }
  draft.AddSubject();
  if (rank < 4 || draft.random.OneIn(2)) draft.Set("axes", axes);
  // ONNX infers the result's type through a function body whose epsilon is fp32.
  return draft.subject.dtype() == DType::kFloat32;
}

}  // namespace

void RegisterMeanVarianceNormGen(Generators& generators) {
  generators.push_back(
      {.op = "MeanVarianceNormalization", .draw = DrawMeanVariance, .min_rank = 1, .frequency = 1});
}

}  // namespace temper
