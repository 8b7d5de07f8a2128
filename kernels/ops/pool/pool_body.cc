#include "kernels/ops/pool/pool_body.h"

namespace temper {
namespace {

// The input positions of one window along one axis: begin, begin + step, ... below end.
struct TapRange {
  TEMPER_HOST_DEVICE TapRange(const WindowAxis& axis, int64_t position) : step(axis.dilation) {
    const int64_t start = position * axis.stride - axis.pad_begin;
    const int64_t stop = start + (axis.kernel - 1) * step + 1;
    const int64_t padded_stop = stop < axis.input + axis.pad_end ? stop : axis.input + axis.pad_end;
    begin = start >= 0 ? start : start + StepsOver(-start) * step;
    end = stop < axis.input ? stop : axis.input;
    padded_taps = StepsOver(padded_stop - start);
  }

  TEMPER_HOST_DEVICE int64_t taps() const { return StepsOver(end - begin); }
  TEMPER_HOST_DEVICE int64_t StepsOver(int64_t length) const {
    return step == 1 ? length : (length + step - 1) / step;
  }

  int64_t step;
  int64_t begin;
  int64_t end;
  int64_t padded_taps;
};

struct PoolWindow {
  TEMPER_HOST_DEVICE static PoolWindow At(const PoolBodyParams& p, int64_t index) {
    int64_t at[4] = {};
    p.walk.Locate(index, at);
    return {{p.width, at[3]}, {p.height, at[2]}, {p.depth, at[1]}, at[0]};
  }

  // Calls `visit` with each tap's offset in the plane, in row-major order.
  template <typename Visit>
  TEMPER_HOST_DEVICE void ForEachTap(const PoolBodyParams& p, Visit visit) const {
    for (int64_t d = depth.begin; d < depth.end; d += depth.step) {
      for (int64_t h = height.begin; h < height.end; h += height.step) {
        for (int64_t w = width.begin; w < width.end; w += width.step)
          visit(((d * p.height.input + h) * p.width.input + w) * p.pixel_stride);
      }
    }
  }

  TapRange width, height, depth;
  int64_t plane;  // The offset of the window's channel in the input.
};

TEMPER_HOST_DEVICE int64_t ColumnMajorOffset(const PoolBodyParams& p, int64_t offset) {
  const int64_t row = offset / p.width.input;
  return (offset % p.width.input * p.height.input + row % p.height.input) * p.depth.input +
         row / p.height.input;
}

// Returns the offset of the window's first NaN, or else of its first maximum.
TEMPER_HOST_DEVICE int64_t FindLargest(const GpuArray& input, const PoolBodyParams& p,
                                       const PoolWindow& window) {
  int64_t best = -1;
  float largest = 0;
  window.ForEachTap(p, [&](int64_t offset) {
    const float x = LoadFloat(input, window.plane + offset);
    if (best >= 0 && (IsNanFloat(largest) || x <= largest)) return;
    best = offset;
    largest = x;
  });
  return best;
}

TEMPER_HOST_DEVICE double DivisorOf(const PoolBodyParams& p, const PoolWindow& window) {
  return static_cast<double>(
      p.count_padding
          ? window.depth.padded_taps * window.height.padded_taps * window.width.padded_taps
          : window.depth.taps() * window.height.taps() * window.width.taps());
}

TEMPER_HOST_DEVICE void MaxPoolElement(const ElementOperands& operands, const PoolBodyParams& p,
                                       int64_t index) {
  const PoolWindow window = PoolWindow::At(p, index);
  const int64_t best = FindLargest(operands.in[0], p, window);
  if (operands.out[0].data != nullptr)
    StoreFloat(operands.out[0], index, LoadFloat(operands.in[0], window.plane + best));
  if (operands.out[1].data == nullptr) return;
  ElementAt<int64_t>(operands.out[1], index) =
      window.plane + (p.column_major ? ColumnMajorOffset(p, best) : best);
}

TEMPER_HOST_DEVICE void AveragePoolElement(const ElementOperands& operands, const PoolBodyParams& p,
                                           int64_t index) {
  const PoolWindow window = PoolWindow::At(p, index);
  double sum = 0;
  window.ForEachTap(
      p, [&](int64_t offset) { sum += LoadFloat(operands.in[0], window.plane + offset); });
  StoreFloat(operands.out[0], index, static_cast<float>(sum / DivisorOf(p, window)));
}

// Calls `visit` with each output position whose window contains the position `input`.
template <typename Visit>
TEMPER_HOST_DEVICE void ForEachCover(const WindowAxis& axis, int64_t input, Visit visit) {
  const int64_t padded = input + axis.pad_begin, reach = (axis.kernel - 1) * axis.dilation;
  int64_t output = padded / axis.stride < axis.output ? padded / axis.stride : axis.output - 1;
  for (; output >= 0 && padded - output * axis.stride <= reach; --output) {
    if ((padded - output * axis.stride) % axis.dilation == 0) visit(output);
  }
}

// Each input element collects its own gradient, so that no two threads add to the same element.
template <bool kMax>
TEMPER_HOST_DEVICE void PoolBackwardElement(const ElementOperands& operands,
                                            const PoolBodyParams& p, int64_t index) {
  const int64_t row = index / p.width.input;
  const int64_t layer = row / p.height.input;
  const int64_t plane = layer / p.depth.input;
  double sum = 0;
  ForEachCover(p.depth, layer % p.depth.input, [&](int64_t d) {
    ForEachCover(p.height, row % p.height.input, [&](int64_t h) {
      ForEachCover(p.width, index % p.width.input, [&](int64_t w) {
        const int64_t output =
            ((plane * p.depth.output + d) * p.height.output + h) * p.width.output + w;
        const double dy = LoadFloat(operands.in[2], output);
        if (!kMax) sum += dy / DivisorOf(p, PoolWindow::At(p, output));
        if (kMax && ElementAt<int64_t>(operands.in[3], output) == index) sum += dy;
      });
    });
  });
  StoreFloat(operands.out[0], index, static_cast<float>(sum));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kMaxPoolElements, PoolBodyParams, MaxPoolElement)
TEMPER_ELEMENT_KERNEL(kAveragePoolElements, PoolBodyParams, AveragePoolElement)
TEMPER_ELEMENT_KERNEL(kMaxPoolBackwardElements, PoolBodyParams, PoolBackwardElement<true>)
TEMPER_ELEMENT_KERNEL(kAveragePoolBackwardElements, PoolBodyParams, PoolBackwardElement<false>)

}  // namespace temper
