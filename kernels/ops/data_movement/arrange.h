#pragma once

#include <cstdint>

#include "runtime/tensor/tensor_type.h"

// Operators whose every output element is an input element at a place that the shapes give, or a
// filler.
namespace temper {

// Of Expand, Tile, DepthToSpace and SpaceToDepth: a walk over the input that fills the output in
// order.
struct WalkParams {
  Dims dims;
  Dims strides;
};

struct PadParams {
  enum class Mode : uint8_t { kConstant, kReflect, kEdge, kWrap };

  Mode mode;
  Dims before, after;  // For each axis. A negative one cuts, before anything is padded.
  float value;         // Before opset 11.
};

}  // namespace temper
