#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/op/op_def.h"

// The sliding window of convolution and pooling.
namespace temper {

struct WindowAxis {
  struct Range {
    bool empty() const { return begin == end; }

    int64_t begin;
    int64_t end;
  };

  int64_t span() const { return (kernel - 1) * dilation + 1; }
  // Where the window of `position` starts in the input. Negative inside the padding.
  int64_t Start(int64_t position) const { return position * stride - pad_begin; }
  // The kernel elements of that window which fall in [low, high) of the input.
  Range Taps(int64_t position, int64_t low, int64_t high) const;
  Range Taps(int64_t position) const { return Taps(position, 0, input); }
  // How far the last window reaches past the end padding, as it may with ceil_mode.
  int64_t overhang() const {
    return std::max<int64_t>(Start(output - 1) + span() - input - pad_end, 0);
  }

  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
};

// One entry per spatial axis.
using Window = std::vector<WindowAxis>;

// Reads strides, dilations, pads and auto_pad, for an input of shape [N, C, spatial...].
absl::StatusOr<Window> ResolveWindow(const NodeContext& context, DimSpan kernel);

// The same for ConvTranspose. It yields the window of the convolution that is being transposed, so
// `input` is the node's output size and `output` its input size.
absl::StatusOr<Window> ResolveTransposedWindow(const NodeContext& context, DimSpan kernel);

// One field of every axis, after `prefix`.
Dims Collect(const Window& window, int64_t WindowAxis::* field, Dims prefix = {});

// A whole window as one attribute, for the operators that gradients are made of.
Dims Flattened(const Window& window);
Window Unflattened(DimSpan fields);

bool HasPadding(const Window& window);

// Whether some window sees nothing but padding.
bool HasEmptyWindow(const Window& window);

// Offsets into one channel of the input and of the kernel.
struct Tap {
  int64_t input;
  int64_t kernel;
};

struct WindowView {
  int64_t output;             // The offset into one channel of the output.
  std::span<const Tap> taps;  // In row-major order, without those in the padding.
  int64_t padded_size;        // The number of taps if padding counts.
};

void ForEachWindow(const Window& window, absl::FunctionRef<void(const WindowView&)> visit);

}  // namespace temper
