#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"

#include "kernels/common/window_axis.h"
#include "runtime/op/op_def.h"

// The sliding window of convolution and pooling. Any thread may call these functions.
namespace temper {

// A window has one entry for each spatial axis.
using Window = std::vector<WindowAxis>;

// A window over exactly three axes: depth, height and width.
using WindowVolume = std::array<WindowAxis, kMaxSpatialRank>;

// Returns `window` with axes of size 1 in front. It must have at most three axes.
WindowVolume AsVolume(const Window& window);

// Returns the window of a node whose first input has the shape [N, C, spatial...], from `kernel`
// and the attributes strides, dilations, pads, auto_pad and ceil_mode. Returns InvalidArgument if
// these are out of range or do not fit the input, and Unimplemented for more than three spatial
// axes.
absl::StatusOr<Window> ResolveWindow(const NodeContext& context, DimSpan kernel);

// As ResolveWindow, for ConvTranspose. It returns the window of the convolution that is being
// transposed, so `input` is the node's output size and `output` is the node's input size.
absl::StatusOr<Window> ResolveTransposedWindow(const NodeContext& context, DimSpan kernel);

// Returns `prefix`, followed by `field` of every axis. For example, the shape of the output is
// `Collect(window, &WindowAxis::output, {batch, channels})`.
Dims Collect(const Window& window, int64_t WindowAxis::* field, Dims prefix = {});

// These convert a window to one list attribute and back, so that a gradient rule can pass it to the
// backward operator. Unflattened takes only what Flattened returned.
Dims Flattened(const Window& window);
Window Unflattened(DimSpan fields);

// Whether the two pads of any axis add up to more than 0.
bool HasPadding(const Window& window);

// Whether the window holds nothing but padding at some output position.
bool HasEmptyWindow(const Window& window);

// A kernel element and the input element under it, as offsets into one channel of each.
struct Tap {
  int64_t input;
  int64_t kernel;
};

// The window of one output position.
struct WindowView {
  int64_t output;             // The offset into one channel of the output.
  std::span<const Tap> taps;  // The taps in row-major order, without those in the padding.
  int64_t padded_size;        // The number of taps, including those in the padding.
};

// Calls `visit` for each output position, in row-major order. A view is valid only during the call.
void ForEachWindow(const Window& window, absl::FunctionRef<void(const WindowView&)> visit);

}  // namespace temper
