#pragma once

#include <optional>
#include <span>

#include "kernels/backends/gpu/copy_body.h"
#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/backends/gpu/map_body.h"

// Launches of our own general kernels, which are prepared once. Operators are made of these.
namespace temper {

// Where the elements of some shape lie in an array.
struct Region {
  static Region Dense(DimSpan dims) { return {RowMajorStrides(dims)}; }

  Dims strides;
  int64_t first = 0;
};

class CopyStage {
 public:
  CopyStage(DimSpan dims, const Region& source, const Region& target);
  // An absent source gives zeros.
  absl::Status Launch(const LaunchArgs& args, GpuArray source, GpuArray target) const;

 private:
  int64_t count_;
  CopyParams params_;
};

class MapStage {
 public:
  // Each of `inputs` broadcasts to `output`. There are at most kMaxElementInputs.
  MapStage(DimSpan output, std::span<const Dims> inputs, MapParams::Combine combine,
           const Activation& activation = {});
  // The output may be an input of its own shape.
  absl::Status Launch(const LaunchArgs& args, std::span<const GpuArray> inputs,
                      GpuArray output) const;

 private:
  MapParams params_;
};

// Between any two float formats.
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
