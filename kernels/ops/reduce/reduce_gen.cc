#include "kernels/ops/reduce/reduce.h"
#include "kernels/testing/generator.h"

namespace temper {
namespace {

template <int kAxesInputSince>
bool DrawReduce(NodeDraft& draft) {
  const int rank = draft.subject.rank();
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (draft.random.OneIn(3)) axes.push_back(draft.Spell(axis, rank));
  }
  draft.random.Shuffle(axes);
  draft.AddSubject();
  const bool as_input = draft.opset >= kAxesInputSince;
  if (!axes.empty() || (as_input && draft.random.OneIn(2)))
    draft.SetList("axes", axes, kAxesInputSince);
  draft.Flag("keepdims", 2, true);
  if (as_input) draft.Flag("noop_with_empty_axes", 3);
  return true;
}

ErrorBound BoundReduce(const BoundRequest& request) {
  return {static_cast<double>(request.params<ReduceParams>().terms + 1),
          request.OnAbsoluteInputs()};
}

}  // namespace

void RegisterReduceGen(Generators& generators) {
  generators.push_back(
      {.op = "ReduceSum", .draw = DrawReduce<13>, .bound = BoundReduce, .pinned_inputs = 0b10});
  generators.push_back(
      {.op = "ReduceMean", .draw = DrawReduce<18>, .bound = BoundReduce, .pinned_inputs = 0b10});
}

}  // namespace temper
