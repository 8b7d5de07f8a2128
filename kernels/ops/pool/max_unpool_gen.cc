#include "kernels/testing/generator.h"

namespace temper {
namespace {

// The node reads a small operand rather than the subject, since each element needs an index.
bool DrawMaxUnpool(NodeDraft& draft) {
  Dims dims = {1, 2}, kernel, strides, pads(2 * (draft.subject.rank() - 2));
  const bool is_padded = draft.random.OneIn(3);
  int64_t indexed = 2;
  for (int axis = 2; axis < draft.subject.rank(); ++axis) {
    dims.push_back(draft.random.Between(1, 3));
    kernel.push_back(draft.random.Between(1, 3));
    strides.push_back(draft.random.Between(1, 2));
    // The output keeps at least as many elements as the input has.
    int64_t extent = (dims.back() - 1) * strides.back() + kernel.back();
    for (const int side : {axis - 2, axis - 4 + draft.subject.rank()}) {
      if (is_padded && kernel.back() > 1 && extent > dims.back())
        extent -= pads[side] = draft.random.Between(0, 1);
    }
    indexed *= extent;
  }
  draft.AddOperand(dims);
  draft.AddLiteral(
      IndexTensor(DistinctIndices(draft.random, indexed, draft.inputs[0].type.elements()))
          .View(dims)
          .value());
  draft.Set("kernel_shape", kernel);
  draft.Set("strides", strides);
  draft.SetOrDefault("pads", pads, Dims(pads.size()));
  return true;
}

}  // namespace

void RegisterMaxUnpoolGen(Generators& generators) {
  generators.push_back({.op = "MaxUnpool",
                        .draw = DrawMaxUnpool,
                        .min_rank = 3,
                        .pinned_inputs = 0b10,
                        .is_source = true,
                        .frequency = 1});
}

}  // namespace temper
