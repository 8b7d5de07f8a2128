#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

inline constexpr int kMaxResizedAxes = 3;  // Fixed: the loops of the body.

// One input element from which an output position is interpolated.
struct ResizeTap {
  int64_t offset;
  double weight;
};

// The GPU kernel of Resize. It takes two tables, and then the input. The second table has the
// ResizeTaps of all positions of all resized axes in a row. The first has an int64 for each such
// position that says where its taps begin, and then one for the end of all.
struct ResizeBodyParams {
  // Walks the output. It gives the input's offset along the other axes, and the position on each
  // resized axis.
  StridedWalk<1 + kMaxResizedAxes> walk;
  int64_t first_positions[kMaxResizedAxes];  // Where each axis begins in the first table.
  float outside;                             // The result where an axis has no taps.
};
// NOLINTNEXTLINE(readability-identifier-naming)
extern const TypedKernel<ResizeBodyParams> kResizeElements;

}  // namespace temper
