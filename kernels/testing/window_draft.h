#pragma once

#include "kernels/testing/node_draft.h"

// Draws the window attributes of convolutions and pools. The subject must have the shape [N, C,
// spatial...].
namespace temper {

// What the operator allows in the draft's opset.
struct WindowFreedom {
  bool dilations = true;
  bool ceil_mode = false;
  // Whether a window may hold only padding. Convolutions allow that, and pools do not.
  bool empty_windows = false;
};

// Draws a window that fits the subject, sets all its attributes but kernel_shape, and returns the
// kernel's extents.
Dims DrawWindow(NodeDraft& draft, WindowFreedom freedom);

// As DrawWindow, for ConvTranspose.
Dims DrawTransposedWindow(NodeDraft& draft);

}  // namespace temper
