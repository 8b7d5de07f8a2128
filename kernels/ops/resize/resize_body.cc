#include "kernels/ops/resize/resize_body.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void ResizeElement(const ElementOperands& operands, const ResizeBodyParams& p,
                                      int64_t index) {
  int64_t at[1 + kMaxResizedAxes] = {};
  p.walk.Locate(index, at);
  const ResizeTap* begins[kMaxResizedAxes];
  const ResizeTap* ends[kMaxResizedAxes];
  const ResizeTap* const taps = &ElementAt<ResizeTap>(operands.in[1], 0);
  for (int axis = 0; axis < kMaxResizedAxes; ++axis) {
    const int64_t position = p.first_positions[axis] + at[1 + axis];
    begins[axis] = taps + ElementAt<int64_t>(operands.in[0], position);
    ends[axis] = taps + ElementAt<int64_t>(operands.in[0], position + 1);
    if (begins[axis] == ends[axis]) return StoreFloat(operands.out[0], index, p.outside);
  }
  double sum = -0.0;  // So a single tap keeps the sign of a zero.
  for (const ResizeTap* a = begins[0]; a != ends[0]; ++a) {
    for (const ResizeTap* b = begins[1]; b != ends[1]; ++b) {
      for (const ResizeTap* c = begins[2]; c != ends[2]; ++c) {
        sum += a->weight * b->weight * c->weight *
               LoadFloat(operands.in[2], at[0] + a->offset + b->offset + c->offset);
      }
    }
  }
  StoreFloat(operands.out[0], index, static_cast<float>(sum));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kResizeElements, ResizeBodyParams, ResizeElement)

}  // namespace temper
