#include "kernels/testing/generator.h"

// A function needs no error bound of its own, since each node of its body is checked.
namespace temper {
namespace {

bool DrawAttention(NodeDraft& draft) {
  const Dims& q = draft.subject.dims();
  if (draft.subject.empty() || draft.subject.dtype() != DType::kFloat32) return false;
  const int64_t heads = draft.random.OneIn(3) ? 1 : q[1];
  const int64_t keys = draft.random.Between(1, 5);
  draft.AddSubject();
  draft.AddOperand({q[0], heads, keys, q[3]});
  draft.AddOperand({q[0], heads, keys, draft.random.Between(1, 5)});
  if (!draft.Flag("is_causal", 3) && !draft.random.OneIn(4)) {
    Dims mask = {draft.random.OneOf<int64_t>({1, q[0]}), draft.random.OneOf<int64_t>({1, q[1]}),
                 q[2], keys};
    mask.erase(mask.begin(), mask.begin() + draft.random.OneOf({0, 0, 1, 2}));
    draft.AddWeight(mask);
  }
  if (draft.random.OneIn(3)) draft.Set("scale", 0.25F);
  return true;
}

bool DrawLoss(NodeDraft& draft) {
  if (draft.subject.empty() || draft.opset < 13) return false;
  Dims labels = draft.subject.dims();
  labels.erase(labels.begin() + 1);
  draft.AddSubject();
  draft.inputs.push_back(
      {DraftInput::Kind::kWeight, SmallType(DType::kInt64, labels), FillRule::kZeros});
  if (draft.random.OneIn(2)) draft.AddWeight({draft.subject.dim(1)});
  draft.SetOrDefault<std::string>("reduction", draft.random.OneOf({"none", "sum", "mean"}), "mean");
  return draft.subject.dtype() == DType::kFloat32;
}

}  // namespace

void RegisterFunctionsGen(Generators& generators) {
  generators.push_back(
      {.op = "Attention", .draw = DrawAttention, .min_rank = 4, .max_rank = 4, .frequency = 1});
  for (const char* op : {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"})
    generators.push_back(
        {.op = op, .draw = DrawLoss, .min_rank = 2, .pinned_inputs = 0b10, .frequency = 1});
}

}  // namespace temper
