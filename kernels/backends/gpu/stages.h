#pragma once

#include <optional>
#include <span>

#include "kernels/backends/gpu/copy_body.h"
#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/backends/gpu/map_body.h"

// Stages from which GPU kernels are assembled. A stage works out its strides when it is made, and
// then launches the copy kernel of copy_body.h or the element-wise kernel of map_body.h.
namespace temper {

// A region of an array: its strides, and the index of its first element.
struct Region {
  static Region Dense(DimSpan dims) { return {RowMajorStrides(dims)}; }

  Dims strides;
  int64_t first = 0;
};

// Copies a region of the shape `dims` from one array to another.
class CopyStage {
 public:
  CopyStage(DimSpan dims, const Region& source, const Region& target);
  // A source whose `data` is null gives zeros.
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
  int addend_count_;
  std::optional<MapStage> map_;
};

}  // namespace temper
