#include "kernels/ops/conv/conv_backward_body.h"

#include "runtime/gpu/team.h"

namespace temper {
namespace {

// Moves `offset` into the input along one axis. Returns false if the tap lies in the padding.
TEMPER_HOST_DEVICE bool StepIntoInput(const WindowAxis& axis, int64_t output, int64_t tap,
                                      int64_t& offset) {
  const int64_t input = output * axis.stride - axis.pad_begin + tap * axis.dilation;
  offset = offset * axis.input + input;
  return input >= 0 && input < axis.input;
}

TEMPER_HOST_DEVICE void ConvBackwardElement(const ElementOperands& operands,
                                            const ConvBackwardBodyParams& p, int64_t index) {
  const int64_t row = index / p.width.kernel;
  const int64_t layer = row / p.height.kernel;
  const int64_t plane = layer / p.depth.kernel;
  const int64_t filter = plane / p.inputs_per_group;
  const int64_t channel =
      filter / p.outputs_per_group * p.inputs_per_group + plane % p.inputs_per_group;
  const int64_t taps[] = {layer % p.depth.kernel, row % p.height.kernel, index % p.width.kernel};
  const int64_t positions = p.depth.output * p.height.output * p.width.output;
  const Team team(operands);
  const double sum = team.Sum(p.batch * positions, [&](int64_t term) {
    int64_t item = term;
    const int64_t w = p.widths.TakeRemainder(item), h = p.heights.TakeRemainder(item),
                  d = p.depths.TakeRemainder(item);
    int64_t x = item * p.groups * p.inputs_per_group + channel;
    if (!StepIntoInput(p.depth, d, taps[0], x) || !StepIntoInput(p.height, h, taps[1], x) ||
        !StepIntoInput(p.width, w, taps[2], x))
      return 0.0;
    const int64_t y_plane = item * p.groups * p.outputs_per_group + filter;
    const double dy = LoadFloat(operands.in[1], (y_plane - item) * positions + term);
    return dy * LoadFloat(operands.in[0], x);
  });
  if (team.leads()) StoreFloat(operands.out[0], index, static_cast<float>(sum));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kConvBackwardElements, ConvBackwardBodyParams, ConvBackwardElement)

}  // namespace temper
