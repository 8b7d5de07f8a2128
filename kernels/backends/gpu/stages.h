#pragma once

#include <optional>
#include <span>

#include "kernels/backends/gpu/copy_body.h"
#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/backends/gpu/map_body.h"

// Stages from which GPU kernels are assembled. Each is prepared once, and launches one of Temper's
// general GPU kernels.
namespace temper {

// The strides and the first offset, in elements, of a region of an array.
struct Region {
  static Region Dense(DimSpan dims) { return {RowMajorStrides(dims)}; }

  Dims strides;
  int64_t first = 0;
};

// Copies a region of the shape `dims` from one array to another.
class CopyStage {
 public:
  CopyStage(DimSpan dims, const Region& source, const Region& target);
  // An absent source gives zeros.
  absl::Status Launch(const LaunchArgs& args, GpuArray source, GpuArray target) const;

 private:
  int64_t count_;
  CopyParams params_;
};

// Computes an element-wise sum, difference, product or quotient, and then an activation.
class MapStage {
 public:
  // `inputs` are at most kMaxElementInputs shapes, each of which broadcasts to `output`.
  MapStage(DimSpan output, std::span<const Dims> inputs, MapParams::Combine combine,
           const Activation& activation = {});
  // `output` may be the same array as an input of the same shape.
  absl::Status Launch(const LaunchArgs& args, std::span<const GpuArray> inputs,
                      GpuArray output) const;

 private:
  MapParams params_;
};

// Converts between any two of fp32, fp16 and bf16.
absl::Status ConvertFloats(const LaunchArgs& args, GpuArray source, GpuArray target);

// Applies a node's epilogue to its first output.
class EpilogueStage {
 public:
  explicit EpilogueStage(const KernelRequest& request);
  absl::Status Launch(const LaunchArgs& args) const;

 private:
  int addends_;
  std::optional<MapStage> map_;
};

}  // namespace temper
