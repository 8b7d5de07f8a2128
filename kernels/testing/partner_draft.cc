#include "kernels/testing/partner_draft.h"

#include <utility>

namespace temper {
namespace {

// Before opset 7, the second input's shape is a run of the subject's axes.
Dims DrawPartnerWithAxis(NodeDraft& draft) {
  const Dims& dims = draft.subject.dims();
  if (!draft.Flag("broadcast", 2)) return dims;
  const int64_t begin = draft.random.Between(0, std::ssize(dims));
  const int64_t end = draft.random.Between(begin, std::ssize(dims));
  if (end < std::ssize(dims) || draft.random.OneIn(2)) draft.Set("axis", begin);
  return {dims.begin() + begin, dims.begin() + end};
}

}  // namespace

// The shape is the subject's own, has one value for each channel, or broadcasts either way.
Dims DrawPartner(NodeDraft& draft) {
  if (draft.opset < 7) return DrawPartnerWithAxis(draft);
  const Dims& dims = draft.subject.dims();
  if (draft.random.OneIn(2)) return dims;
  if (dims.size() >= 2 && draft.random.OneIn(2)) {
    Dims per_channel(dims.size() - 1, 1);
    per_channel[0] = dims[1];
    return per_channel;
  }
  Dims partner = draft.Broadcastable(dims);
  if (draft.random.OneIn(3)) {
    for (size_t i = 0; i < partner.size(); ++i) {
      if (dims[dims.size() - partner.size() + i] == 1) partner[i] = draft.random.Between(1, 3);
    }
  }
  return partner;
}

bool DrawAlone(NodeDraft& draft) {
  draft.AddSubject();
  return true;
}

bool DrawPair(NodeDraft& draft) {
  const Dims partner = DrawPartner(draft);
  draft.AddSubject();
  if (partner == draft.subject.dims() || draft.random.OneIn(4)) {
    draft.AddOperand(partner);
  } else {
    draft.AddWeight(partner);
  }
  if (draft.opset >= 7 && draft.random.OneIn(4)) std::swap(draft.inputs[0], draft.inputs[1]);
  return true;
}

bool DrawList(NodeDraft& draft) {
  draft.AddSubject();
  for (int extra = draft.random.OneOf({0, 1, 1, 1, 2, 4}); extra > 0; --extra) {
    draft.AddOperand(draft.opset >= 8 && draft.random.OneIn(4)
                         ? draft.Broadcastable(draft.subject.dims())
                         : draft.subject.dims());
  }
  draft.random.Shuffle(draft.inputs);
  return true;
}

bool DrawQuotient(NodeDraft& draft) {
  if (IsFloat(draft.subject.dtype())) return DrawPair(draft);
  draft.AddSubject();
  draft.AddWeight(DrawPartner(draft), FillRule::kNonzero);
  return true;
}

}  // namespace temper
