#pragma once

#include "kernels/testing/node_draft.h"

namespace temper {

struct WindowFreedom {
  bool dilations = true;
  bool ceil_mode = false;
  // Pooling needs every window to see the input; convolution does not.
  bool empty_windows = false;
};

// Draws a window that fits the subject, sets all its attributes but kernel_shape, and returns the
// kernel's extents.
Dims DrawWindow(NodeDraft& draft, WindowFreedom freedom);

// The same for ConvTranspose.
Dims DrawTransposedWindow(NodeDraft& draft);

}  // namespace temper
