#include "kernels/ops/conv/conv_body.h"

namespace temper {
namespace {

// Calls `visit` with each tap of the window at `position` that is not in the padding, and with the
// input position under it.
template <typename Visit>
TEMPER_HOST_DEVICE void ForEachTapInInput(const WindowAxis& axis, int64_t position, Visit visit) {
  int64_t input = position * axis.stride - axis.pad_begin;
  for (int64_t tap = 0; tap < axis.kernel; ++tap, input += axis.dilation) {
    if (input >= 0 && input < axis.input) visit(tap, input);
  }
}

template <typename Sum>
TEMPER_HOST_DEVICE void ConvolveElement(const ElementOperands& operands, const ConvBodyParams& p,
                                        int64_t index) {
  int64_t at[5] = {};
  p.walk.Locate(index, at);
  const int64_t filter = at[1], group = p.outputs_per_group.Quotient(filter);
  Sum sum = 0;
  for (int64_t channel = 0; channel < p.inputs_per_group; ++channel) {
    const int64_t x = at[0] + (group * p.inputs_per_group + channel) * p.x.channel;
    const int64_t w = filter * p.filter_elements + channel * p.w.channel;
    ForEachTapInInput(p.depth, at[2], [&](int64_t w_d, int64_t x_d) {
      ForEachTapInInput(p.height, at[3], [&](int64_t w_h, int64_t x_h) {
        const int64_t x_row = x + x_d * p.x.depth + x_h * p.x.height;
        const int64_t w_row = w + w_d * p.w.depth + w_h * p.w.height;
        ForEachTapInInput(p.width, at[4], [&](int64_t w_w, int64_t x_w) {
          sum += Sum{LoadFloat(operands.in[0], x_row + x_w * p.x.width)} *
                 LoadFloat(operands.in[1], w_row + w_w * p.w.width);
        });
      });
    });
  }
  if (operands.in[2].data != nullptr) sum += LoadFloat(operands.in[2], filter);
  StoreFloat(operands.out[0], index, static_cast<float>(sum));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kConvolveInFloat, ConvBodyParams, ConvolveElement<float>)
TEMPER_ELEMENT_KERNEL(kConvolveInDouble, ConvBodyParams, ConvolveElement<double>)

}  // namespace temper
