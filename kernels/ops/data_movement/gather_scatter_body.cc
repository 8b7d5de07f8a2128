#include "kernels/ops/data_movement/gather_scatter_body.h"

#include "runtime/gpu/sorted_picks.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void PickElement(const ElementOperands& operands, const PickParams& p,
                                    int64_t index) {
  int64_t row = index;
  const int64_t within = p.slice_elements.TakeRemainder(row);
  const int64_t slice = ElementAt<int64_t>(operands.in[0], p.picks.TakeRemainder(row));
  MoveElements(operands.in[1], (row * p.extent + slice) * p.slice_elements.value() + within,
               operands.out[0], index);
}

TEMPER_HOST_DEVICE void ScatterElement(const ElementOperands& operands, const ScatterParams& p,
                                       int64_t index) {
  int64_t slice = index, last = -1;
  const int64_t within = p.slice_elements.TakeRemainder(slice);
  double total = p.adds ? LoadFloat(operands.in[0], index) : 0;
  ForEachPickOf(operands.in[1], slice, [&](int64_t pick) {
    last = pick * p.slice_elements.value() + within;
    if (p.adds) total += LoadFloat(operands.in[2], last);
  });
  if (last < 0) return MoveElements(operands.in[0], index, operands.out[0], index);
  if (p.adds) return StoreFloat(operands.out[0], index, static_cast<float>(total));
  MoveElements(operands.in[2], last, operands.out[0], index);
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kPickSlices, PickParams, PickElement)
TEMPER_ELEMENT_KERNEL(kScatterSlices, ScatterParams, ScatterElement)

}  // namespace temper
