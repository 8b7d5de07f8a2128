#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"

namespace temper {

// The parameters of Resize and Upsample.
struct ResizeParams {
  enum class Mode : uint8_t { kNearest, kLinear, kCubic };
  enum class Coordinates : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kTfHalfPixel,
    kCropAndResize
  };
  enum class Rounding : uint8_t { kPreferFloor, kPreferCeil, kFloor, kCeil };
  struct Axis {
    int64_t input = 1;
    int64_t output = 1;
    double scale = 1;
    double length = 1;  // The length of the output before it is rounded.
    bool rounds_up = false;
    double start = 0;  // `start` and `end` bound the region to crop, as fractions of the input.
    double end = 1;
  };

  std::vector<Axis> axes;
  Mode mode;
  Coordinates coordinates;
  Rounding rounding;
  double cubic_coefficient;
  double outside;  // The value of positions outside a cropped input.
  bool excludes_outside;
  bool antialias;
};

// The input positions from which one output position is interpolated, with their weights.
using Blend = absl::InlinedVector<std::pair<int64_t, double>, 4>;
// Returns the blend of the output `position` on `axis`. It is empty outside a cropped input.
Blend BlendAt(const ResizeParams& p, const ResizeParams::Axis& axis, int64_t position);

}  // namespace temper
