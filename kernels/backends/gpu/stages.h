#pragma once

#include <optional>
#include <span>

#include "kernels/backends/gpu/copy_body.h"
#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/backends/gpu/map_body.h"
#include "kernels/backends/gpu/walks.h"

// Stages from which GPU kernels are assembled. A stage works out its strides when it is made, and
// then launches the copy kernel of copy_body.h or the element-wise kernel of map_body.h.
namespace temper {

// A region of an array: its strides, and the index of its first element.
struct Region {
  static Region Dense(DimSpan dims, Layout layout = Layout::kPlain) {
    return {LayoutStrides(dims, layout)};
  }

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
  const TypedKernel<CopyParams>* kernel_ = &kCopyElements;
};

// Returns a kernel that is one copy from its first input to its output.
KernelOr CopyingKernel(const CopyStage& copy, KernelTraits traits);

// Returns the formula that combines the inputs, and then applies `activation`.
MapFormula FormulaOf(MapFormula::Combine combine, const Activation& activation = {});

// Computes each element of a dense output from the elements of its inputs at that position.
class MapStage {
 public:
  // The output has the shape `dims`, in `layout`. `strides` are those of each input along its axes,
  // for at most kMaxMapInputs inputs.
  MapStage(DimSpan dims, Layout layout, std::span<const Dims> strides, const MapFormula& formula);
  // For one input with the output's arrangement.
  MapStage(int64_t elements, const MapFormula& formula);
  // `output` may be the same array as an input with the same strides.
  absl::Status Launch(const LaunchArgs& args, std::span<const GpuArray> inputs,
                      GpuArray output) const;

 private:
  int64_t count_;
  MapParams params_;
  const TypedKernel<MapParams>* kernel_ = &kMapElements;
};

// Converts between any two of fp32, fp16 and bf16.
absl::Status ConvertFloats(const LaunchArgs& args, GpuArray source, GpuArray target);

// Turns the sums of a product or a convolution into a node's first output: adds a bias and the
// epilogue's addends, and applies its activation. All of that is rounded once.
class EpilogueStage {
 public:
  // One of the node's own inputs that is added, after multiplying it by `factor`.
  struct Bias {
    size_t input;
    Dims dims;  // With which it broadcasts to the output.
    float factor = 1;
  };

  // `traits` must have its layout already, and is told in which the addends are needed.
  EpilogueStage(const KernelRequest& request, KernelTraits& traits,
                const std::optional<Bias>& bias = std::nullopt);
  // `sums` is the output itself, or an array of any float type with its arrangement.
  absl::Status Launch(const LaunchArgs& args, GpuArray sums) const;

 private:
  std::vector<size_t> added_inputs_;
  bool is_empty_;
  std::optional<MapStage> map_;
};

}  // namespace temper
