#include <algorithm>

#include "kernels/testing/generator.h"

namespace temper {
namespace {

// A shape to go with the subject: its own, one per channel, or any that broadcasts either way.
Dims DrawPartner(NodeDraft& draft) {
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

// Before opset 7: a run of the subject's axes.
Dims DrawPartnerWithAxis(NodeDraft& draft) {
  const Dims& dims = draft.subject.dims();
  if (!draft.Flag("broadcast", 2)) return dims;
  const int64_t begin = draft.random.Between(0, std::ssize(dims));
  const int64_t end = draft.random.Between(begin, std::ssize(dims));
  if (end < std::ssize(dims) || draft.random.OneIn(2)) draft.Set("axis", begin);
  return {dims.begin() + begin, dims.begin() + end};
}

template <bool kDivides>
bool DrawBinary(NodeDraft& draft) {
  const Dims partner = draft.opset < 7 ? DrawPartnerWithAxis(draft) : DrawPartner(draft);
  draft.AddSubject();
  if (kDivides && !IsFloat(draft.subject.dtype())) {
    draft.AddWeight(partner, FillRule::kNonzero);
    return true;
  }
  if (partner == draft.subject.dims() || draft.random.OneIn(4)) {
    draft.AddOperand(partner);
  } else {
    draft.AddWeight(partner);
  }
  if (draft.opset >= 7 && draft.random.OneIn(4)) std::swap(draft.inputs[0], draft.inputs[1]);
  return true;
}

bool DrawSum(NodeDraft& draft) {
  draft.AddSubject();
  for (int extra = draft.random.OneOf({0, 1, 1, 1, 2, 4}); extra > 0; --extra) {
    draft.AddOperand(draft.opset >= 8 && draft.random.OneIn(4)
                         ? draft.Broadcastable(draft.subject.dims())
                         : draft.subject.dims());
  }
  draft.random.Shuffle(draft.inputs);
  return true;
}

ErrorBound BoundSum(const BoundRequest& request) {
  return {static_cast<double>(request.inputs.size()), request.OnAbsoluteInputs()};
}

// One operation is correctly rounded. The magnitudes count only when it is fused into another.
ErrorBound BoundFusable(const BoundRequest& request) { return {0, request.OnAbsoluteInputs()}; }

}  // namespace

void RegisterArithmeticGen(Generators& generators) {
  generators.push_back(
      {.op = "Add", .draw = DrawBinary<false>, .bound = BoundFusable, .frequency = 2});
  generators.push_back({.op = "Sub", .draw = DrawBinary<false>});
  generators.push_back({.op = "Mul", .draw = DrawBinary<false>, .bound = BoundFusable});
  generators.push_back({.op = "Div", .draw = DrawBinary<true>, .pinned_inputs = 0b10});
  generators.push_back({.op = "Sum", .draw = DrawSum, .bound = BoundSum});
}

}  // namespace temper
