#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernel of the operators in layer_norm.h. A team takes each row.
struct LayerNormBodyParams {
  StridedWalk<2> walk;  // Walks the input, and locates the scale and the bias.
  int64_t row_length;
  double epsilon;
  bool centers;
  bool has_row_weights;  // The scale and any bias have one row, so the walk is not needed.
};
// NOLINTNEXTLINE(readability-identifier-naming)
extern const TypedKernel<LayerNormBodyParams> kNormalizeRows;

}  // namespace temper
