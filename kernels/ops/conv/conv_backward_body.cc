#include "kernels/ops/conv/conv_backward_body.h"

namespace temper {
namespace {

// Calls `visit` with each output position at which the kernel element `tap` is not in the padding,
// and with the input position that it reads there.
template <typename Visit>
TEMPER_HOST_DEVICE void ForEachContact(const WindowAxis& axis, int64_t tap, Visit visit) {
  for (int64_t output = 0; output < axis.output; ++output) {
    const int64_t input = output * axis.stride - axis.pad_begin + tap * axis.dilation;
    if (input >= 0 && input < axis.input) visit(output, input);
  }
}

TEMPER_HOST_DEVICE void ConvBackwardElement(const ElementOperands& operands,
                                            const ConvBackwardBodyParams& p, int64_t index) {
  const int64_t row = index / p.width.kernel;
  const int64_t layer = row / p.height.kernel;
  const int64_t plane = layer / p.depth.kernel;
  const int64_t filter = plane / p.inputs_per_group;
  const int64_t channel =
      filter / p.outputs_per_group * p.inputs_per_group + plane % p.inputs_per_group;
  const int64_t height_tap = row % p.height.kernel, width_tap = index % p.width.kernel;
  double sum = 0;
  for (int64_t item = 0; item < p.batch; ++item) {
    const int64_t x_plane = item * p.groups * p.inputs_per_group + channel;
    const int64_t y_plane = item * p.groups * p.outputs_per_group + filter;
    ForEachContact(p.depth, layer % p.depth.kernel, [&](int64_t y_d, int64_t x_d) {
      ForEachContact(p.height, height_tap, [&](int64_t y_h, int64_t x_h) {
        const int64_t x_row = (x_plane * p.depth.input + x_d) * p.height.input + x_h;
        const int64_t y_row = (y_plane * p.depth.output + y_d) * p.height.output + y_h;
        ForEachContact(p.width, width_tap, [&](int64_t y_w, int64_t x_w) {
          const double dy = LoadFloat(operands.in[1], y_row * p.width.output + y_w);
          sum += dy * LoadFloat(operands.in[0], x_row * p.width.input + x_w);
        });
      });
    });
  }
  StoreFloat(operands.out[0], index, static_cast<float>(sum));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kConvBackwardElements, ConvBackwardBodyParams, ConvBackwardElement)

}  // namespace temper
