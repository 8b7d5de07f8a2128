#include "kernels/testing/generator.h"

namespace temper {
namespace {

bool DrawArgExtreme(NodeDraft& draft) {
  draft.Flag("keepdims", 2, true);
  if (draft.opset >= 12) draft.Flag("select_last_index", 2);
  return draft.AddSubjectWithAxis(0) > 0;
}

bool DrawTopK(NodeDraft& draft) {
  const int64_t extent = draft.AddSubjectWithAxis(-1);
  if (extent == 0) return false;
  const int64_t k = draft.random.Between(1, extent);
  draft.opset < 10 ? draft.Set("k", k) : draft.AddLiteral(IndexTensor({k}));
  if (draft.opset >= 11) draft.Flag("largest", 2, true);
  draft.outputs = 2;
  return true;
}

}  // namespace

void RegisterArgMaxTopKGen(Generators& generators) {
  for (const char* op : {"ArgMax", "ArgMin"})
    generators.push_back({.op = op, .draw = DrawArgExtreme, .min_rank = 1, .frequency = 1});
  generators.push_back(
      {.op = "TopK", .draw = DrawTopK, .min_rank = 1, .pinned_inputs = 0b10, .frequency = 1});
}

}  // namespace temper
